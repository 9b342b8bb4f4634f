import { compileBoundedPattern } from '../../../../broker/bounded-pattern.ts';
import { filterByName } from '../../../../broker/matching-time.ts';
import { may } from '../../authorization.ts';
import { ErrorCode } from '../../error-codes.ts';
import { areAllBundlesOwned } from '../../owners.ts';
import { logRefusal, Refusal } from '../../refusal.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { array, defineApi, int16, int32, int64, type RequestOf, type ResponseOf, string } from '../../wire/schema.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { STATES, type Transaction } from '../transaction.ts';

export const ListTransactions = defineApi({
  name: 'ListTransactions',
  key: 66,
  versions: '0-2',
  flexibleVersions: '0+',
  request: {
    stateFilters: array('0+', 'string'),
    producerIdFilters: array('0+', 'int64'),
    durationFilter: int64('1+', { default: -1 }),
    transactionalIdPattern: string('2+', { nullable: '2+', default: null }),
  },
  response: {
    throttleTimeMs: int32('0+'),
    errorCode: int16('0+'),
    unknownStateFilters: array('0+', 'string'),
    transactionStates: array('0+', {
      transactionalId: string('0+'),
      producerId: int64('0+'),
      transactionState: string('0+'),
    }),
  },
});

type Request = RequestOf<typeof ListTransactions>;
type Listing = ResponseOf<typeof ListTransactions>['transactionStates'][number];

/** Kafka has two more states, which it passes through without storing them. */
const STATE_NAMES: ReadonlySet<string> = new Set([...STATES, 'PrepareEpochFence', 'Dead']);

const MOVING = new Refusal(ErrorCode.CoordinatorLoadInProgress, 'some transactions are moving to another broker');

/** RE2, as in Kafka, whose matching takes linear time whatever the pattern. */
function matcherFor(pattern: string | null): ((id: string) => boolean) | Refusal {
  if (!pattern) return () => true;
  const compiled = compileBoundedPattern(pattern);
  if (typeof compiled === 'string') return new Refusal(ErrorCode.InvalidRegularExpression, compiled);
  return (id) => compiled.matches(id);
}

function filterFor(request: Request, nowMs: number): (transaction: Transaction) => boolean {
  const states = new Set(request.stateFilters);
  const producerIds = new Set(request.producerIdFilters);
  return ({ state, producerId, startedAtMs }) =>
    (states.size === 0 || states.has(state)) &&
    (producerIds.size === 0 || producerIds.has(producerId)) &&
    (request.durationFilter < 0 || nowMs - startedAtMs > request.durationFilter);
}

async function list(
  coordinator: TransactionCoordinator,
  request: Request,
  nowMs: number,
  maySee: (transactionalId: string) => boolean,
): Promise<Listing[] | Refusal> {
  const matches = matcherFor(request.transactionalIdPattern);
  if (matches instanceof Refusal) return matches;
  const isWanted = filterFor(request, nowMs);
  const listings: Listing[] = [];
  for (const shard of await coordinator.shards()) {
    if (shard instanceof Refusal) return new Refusal(ErrorCode.CoordinatorNotAvailable, shard.errorMessage);
    for (const [transactionalId, transaction] of shard.entries()) {
      // Before the pattern, whose running time would otherwise tell of hidden ids.
      if (!isWanted(transaction) || !maySee(transactionalId)) continue;
      listings.push({ transactionalId, producerId: transaction.producerId, transactionState: transaction.state });
    }
  }
  if (!request.transactionalIdPattern) return listings;
  const tooSlow = (reason: string): Refusal => new Refusal(ErrorCode.InvalidRegularExpression, reason);
  return filterByName(listings, ({ transactionalId }) => transactionalId, matches, tooSlow).catch((error) =>
    error instanceof Refusal ? error : Promise.reject(error),
  );
}

export function listTransactionsHandler(coordinator: TransactionCoordinator): RequestHandler {
  return defineHandler(ListTransactions, async (request, context) => {
    const unknownStateFilters = request.stateFilters.filter((name) => !STATE_NAMES.has(name));
    const maySee = (id: string): boolean => may(context, 'describe', 'transactional-id', id);
    const outcome = (await areAllBundlesOwned(context))
      ? await list(coordinator, request, context.broker.messageClock.nowMs(), maySee)
      : MOVING;
    if (!(outcome instanceof Refusal)) {
      return { throttleTimeMs: 0, errorCode: ErrorCode.None, unknownStateFilters, transactionStates: outcome };
    }
    logRefusal(context, outcome, { api: ListTransactions.name });
    return { throttleTimeMs: 0, errorCode: outcome.errorCode, unknownStateFilters, transactionStates: [] };
  });
}
