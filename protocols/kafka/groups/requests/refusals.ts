import { ErrorCode } from '../../error-codes.ts';
import type { RequestContext } from '../../request-handler.ts';
import type { Api } from '../../wire/schema.ts';

/** Steps of the protocol, which every healthy client meets. */
const ROUTINE: ReadonlySet<number> = new Set([
  ErrorCode.None,
  ErrorCode.MemberIdRequired,
  ErrorCode.RebalanceInProgress,
  ErrorCode.StaleMemberEpoch,
  ErrorCode.NotCoordinator,
]);

const ERROR_NAMES: ReadonlyMap<number, string> = new Map(Object.entries(ErrorCode).map(([name, code]) => [code, name]));

/** Logs one line for a request, naming the client and the causes, unless all of its outcomes are routine. */
export function logRefusals(
  { connection, clientId, principal }: RequestContext,
  api: Api,
  subject: { readonly groupId: string; readonly memberId?: string },
  outcomes: readonly number[],
): void {
  const refusals = outcomes.filter((code) => !ROUTINE.has(code));
  if (refusals.length === 0) return;
  const errors = [...new Set(refusals)].map((code) => ERROR_NAMES.get(code));
  const { groupId, memberId } = subject;
  connection.logger.warn({ clientId, user: principal.name, groupId, memberId, errors }, `refused ${api.name}`);
}
