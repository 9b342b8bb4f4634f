import { ANY } from '../../../protocols/kafka/acls/codes.ts';
import { DescribeAcls } from '../../../protocols/kafka/acls/describe-acls.ts';
import { DescribeClientQuotas } from '../../../protocols/kafka/admin/describe-client-quotas.ts';
import { DescribeUserScramCredentials } from '../../../protocols/kafka/sasl/describe-user-scram-credentials.ts';
import type { Api } from '../../../protocols/kafka/wire/schema.ts';
import type { Connection } from './client/connection.ts';
import { CopyFailure, check } from './client/failure.ts';
import type { Omission } from './report.ts';
import type { CopyRun } from './run.ts';

/** Kafka's answer when it has no authorizer, and so no ACLs. */
const SECURITY_DISABLED = 54;

interface Census {
  readonly kind: Omission['kind'];
  readonly api: Api;
  readonly advice: string;
  count(connection: Connection): Promise<number>;
}

const CENSUSES: readonly Census[] = [
  {
    kind: 'acls',
    api: DescribeAcls,
    advice: 'create them in Headrace, which takes the same rules',
    async count(connection) {
      const anyName = { resourceNameFilter: null, principalFilter: null, hostFilter: null };
      const anyKind = { resourceTypeFilter: ANY, patternTypeFilter: ANY, operation: ANY, permissionType: ANY };
      const response = await connection.send(DescribeAcls, { ...anyName, ...anyKind });
      // Kafka's message here is a dump of the request.
      if (response.errorCode !== SECURITY_DISABLED) check({ errorCode: response.errorCode }, 'list them');
      return response.resources.reduce((sum, { acls }) => sum + acls.length, 0);
    },
  },
  {
    kind: 'users',
    api: DescribeUserScramCredentials,
    advice: 'Kafka does not give out passwords, so create them in Headrace',
    async count(connection) {
      // Null means all too, but Kafka then never answers a user who lacks the right.
      const response = await connection.send(DescribeUserScramCredentials, { users: [] });
      check(response, 'list them');
      return response.results.length;
    },
  },
  {
    kind: 'quotas',
    api: DescribeClientQuotas,
    advice: 'Headrace has no quotas',
    async count(connection) {
      const response = await connection.send(DescribeClientQuotas, { components: [], strict: false });
      check(response, 'list them');
      return response.entries?.length ?? 0;
    },
  },
];

/** Reports what the source has besides topics and groups. A failure here must not cost the report on the copy. */
export async function countLeftBehind({ source, findings }: CopyRun): Promise<void> {
  for (const { kind, api, advice, count } of CENSUSES) {
    const found = await source
      .atAnyBroker(async (connection) => (connection.supports(api) ? count(connection) : undefined))
      .catch((error) => (error instanceof CopyFailure ? error : Promise.reject(error)));
    if (found instanceof CopyFailure) findings.omit(kind, 'any', found.message);
    else if (found === undefined) findings.omit(kind, 'any', 'the source is too old to list them');
    else if (found > 0) findings.omit(kind, `all ${found}`, advice);
  }
}
