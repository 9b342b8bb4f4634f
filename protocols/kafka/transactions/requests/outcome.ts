import { ErrorCode } from '../../error-codes.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import type { RequestContext } from '../../request-handler.ts';
import type { Producer } from '../transaction.ts';

/** In AddPartitionsToTxn, AddOffsetsToTxn and EndTxn alike. */
const FIRST_VERSION_WITH_PRODUCER_FENCED = 2;

/** The code that this version of the request has for the outcome. A refusal is logged. */
export function errorCodeOf(
  outcome: Producer | Refusal,
  context: RequestContext,
  subject: { readonly api: string; readonly transactionalId: string | null },
  firstVersionWithProducerFenced = FIRST_VERSION_WITH_PRODUCER_FENCED,
): ErrorCode {
  if (!(outcome instanceof Refusal)) return ErrorCode.None;
  logRefusal(context, outcome, subject);
  const isTooNew = outcome.errorCode === ErrorCode.ProducerFenced && context.version < firstVersionWithProducerFenced;
  return isTooNew ? ErrorCode.InvalidProducerEpoch : outcome.errorCode;
}
