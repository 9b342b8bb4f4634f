import type { Fault } from '../../interceptor.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { NO_RESPONSE, type RequestContext, type RequestHandler } from '../request-handler.ts';
import { ProtocolError } from '../wire/protocol-error.ts';
import type { Api, RequestOf } from '../wire/schema.ts';
import { errorCodeOf } from './error-names.ts';
import { answersEachTopic } from './subjects.ts';

export type Outcome = Awaited<ReturnType<RequestHandler['handle']>>;

/** The requests that one error code answers, and whose handlers do not take it from `denial`. */
const ANSWERED_WHOLE: ReadonlySet<string> = new Set([
  'ApiVersions',
  'SaslHandshake',
  'SaslAuthenticate',
  'InitProducerId',
  'JoinGroup',
  'SyncGroup',
  'Heartbeat',
  'LeaveGroup',
  'DescribeCluster',
  'ListGroups',
  'ListTransactions',
]);

/** Clients look for these at the top of a Fetch response, and for all others at its partitions. */
const SESSION_ERRORS: ReadonlySet<ErrorCode> = new Set([
  ErrorCode.FetchSessionIdNotFound,
  ErrorCode.InvalidFetchSessionEpoch,
  ErrorCode.FetchSessionTopicIdError,
]);

const CAUSE = 'a test asked for this fault';

export function whyUnplayable(fault: Pick<Fault, 'kind'> & { readonly code?: string | number }): string | undefined {
  if (fault.kind === 'nack' || fault.kind === 'block')
    return `${fault.kind} is a fault of AMQP, and Kafka has none like it`;
  if (fault.kind !== 'error' || errorCodeOf(fault.code) !== undefined) return undefined;
  return `${JSON.stringify(fault.code)} is not a Kafka error: give a name such as NOT_LEADER_OR_FOLLOWER, or a number`;
}

/** Serves a request under a fault. A `ProtocolError` cuts the connection once the earlier responses have been sent. */
export async function play(
  fault: Fault,
  handler: RequestHandler,
  request: RequestOf<Api>,
  context: RequestContext,
): Promise<Outcome> {
  const unplayable = whyUnplayable(fault);
  if (unplayable) throw new Error(unplayable);
  if (fault.kind === 'error') return refuse(fault, handler, request, context);
  if (fault.kind === 'delay') {
    const isOpen = await waitWhileOpen(fault.until, context);
    // As without a fault, a Produce that has arrived whole is stored even if its client has given up.
    return isOpen || handler.pipelined ? handler.handle(request, context) : NO_RESPONSE;
  }
  if (fault.kind === 'drop-reply') await handler.handle(request, context);
  throw new ProtocolError(CAUSE);
}

function refuse(
  { code, topic }: Extract<Fault, { kind: 'error' }>,
  handler: RequestHandler,
  request: RequestOf<Api>,
  context: RequestContext,
): Outcome | Promise<Outcome> {
  const { api } = handler;
  const errorCode = errorCodeOf(code) ?? ErrorCode.UnknownServerError;
  if (ANSWERED_WHOLE.has(api.name) || (api.name === 'Fetch' && SESSION_ERRORS.has(errorCode))) {
    // A client takes the member id in a refused JoinGroup for its own.
    return { errorCode, errorMessage: CAUSE, memberId: (request as { memberId?: string }).memberId } as Outcome;
  }
  const refusal = new Refusal(errorCode, CAUSE);
  const failsWhole = topic === undefined || !answersEachTopic(api);
  return handler.handle(request, {
    ...context,
    injected: (type, name) => (failsWhole || (type === 'topic' && name === topic) ? refusal : undefined),
  });
}

function waitWhileOpen(until: Promise<void>, context: RequestContext): Promise<boolean> {
  return new Promise((resolve) => {
    const withdraw = context.onClose(() => resolve(false));
    const end = (): void => {
      withdraw();
      resolve(true);
    };
    until.then(end, end);
  });
}
