import { NO_PASSWORD, type PasswordHash, withCredential, withoutCredential } from '../../../broker/users/passwords.ts';
import { fromSaltedPassword, KEY_BYTES } from '../../../broker/users/scram.ts';
import { InvalidUserError, type User } from '../../../broker/users/users.ts';
import { nameOf } from '../acls/codes.ts';
import { mapInWaves, statusOf } from '../admin/items.ts';
import { clusterDenial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal, refusalForChange } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { array, bytes, defineApi, int8, int16, int32, type RequestOf, string } from '../wire/schema.ts';
import { MECHANISM_CODES } from './describe-user-scram-credentials.ts';

export const AlterUserScramCredentials = defineApi({
  name: 'AlterUserScramCredentials',
  key: 51,
  versions: '0',
  flexibleVersions: '0+',
  request: {
    deletions: array('0+', { name: string('0+'), mechanism: int8('0+') }),
    upsertions: array('0+', {
      name: string('0+'),
      mechanism: int8('0+'),
      iterations: int32('0+'),
      salt: bytes('0+'),
      saltedPassword: bytes('0+'),
    }),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    results: array('0+', {
      user: string('0+'),
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+' }),
    }),
  },
});

type Alteration = RequestOf<typeof AlterUserScramCredentials>['deletions' | 'upsertions'][number];

const REPEATED = new Refusal(ErrorCode.DuplicateResource, 'one request may alter only one credential of a user');
const NO_NAME = new Refusal(ErrorCode.UnacceptableCredential, 'the username is empty');
const UNKNOWN_MECHANISM = new Refusal(ErrorCode.UnsupportedSaslMechanism, 'there is no such SCRAM mechanism');
const WRONG_LENGTH = new Refusal(ErrorCode.UnacceptableCredential, 'the salted password is not as long as the digest');
const NOT_FOUND = new Refusal(ErrorCode.ResourceNotFound, 'the user has no such credential');
const OUT_OF_REACH = new Refusal(
  ErrorCode.ClusterAuthorizationFailed,
  'only an administrator may change the password of a user that has tags or permissions',
);

/** Carries a refusal out of the store's update. */
class Declined extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.errorMessage ?? '');
    this.refusal = refusal;
  }
}

function altered(password: PasswordHash, alteration: Alteration): PasswordHash | Refusal {
  const algorithm = nameOf(MECHANISM_CODES, alteration.mechanism);
  if (!algorithm) return UNKNOWN_MECHANISM;
  if (!('salt' in alteration)) {
    const exists = password.scram?.some((each) => each.algorithm === algorithm);
    return exists ? withoutCredential(password, algorithm) : NOT_FOUND;
  }
  const { iterations, salt, saltedPassword } = alteration;
  if (saltedPassword.length !== KEY_BYTES[algorithm]) return WRONG_LENGTH;
  return withCredential(
    password,
    fromSaltedPassword({ algorithm, iterations, salt: salt.toString('base64') }, saltedPassword),
  );
}

/** Whoever sets a password can act as the user, and a Kafka ACL must not be a way to rights beyond Kafka's. */
function isWithinReach({ name, tags }: User, { broker, principal }: RequestContext): boolean {
  return broker.access.isUnrestricted(principal) || (tags.length === 0 && !broker.users.hasPermissions(name));
}

async function alter(alteration: Alteration, context: RequestContext): Promise<Refusal | undefined> {
  const { name, mechanism } = alteration;
  if (name === '') return NO_NAME;
  try {
    await context.broker.users.update(name, (user) => {
      if (user && !isWithinReach(user, context)) throw new Declined(OUT_OF_REACH);
      const password = altered(user?.password ?? NO_PASSWORD, alteration);
      if (password instanceof Refusal) throw new Declined(password);
      return { password, tags: user?.tags ?? [] };
    });
  } catch (error) {
    if (error instanceof Declined) return error.refusal;
    if (error instanceof InvalidUserError) return new Refusal(ErrorCode.UnacceptableCredential, error.message);
    return refusalForChange(error, context.broker.ownership);
  }
  const fields = { user: context.principal.name, username: name, algorithm: nameOf(MECHANISM_CODES, mechanism) };
  context.connection.logger.info(
    fields,
    'salt' in alteration ? 'set a SCRAM credential' : 'deleted a SCRAM credential',
  );
  return undefined;
}

export const alterUserScramCredentialsHandler = defineHandler(AlterUserScramCredentials, async (request, context) => {
  const denied = clusterDenial(context, 'alter');
  const all: Alteration[] = [...request.deletions, ...request.upsertions];
  const repeats = repeatsIn(all.map(({ name }) => name));
  const distinct = distinctBy(all, ({ name }) => name);
  const results = await mapInWaves(distinct, async (alteration) => {
    const { name } = alteration;
    const outcome = denied ?? (repeats.has(name) ? REPEATED : await alter(alteration, context));
    return { user: name, ...statusOf(outcome, context, { api: AlterUserScramCredentials.name, username: name }) };
  });
  return { results };
});
