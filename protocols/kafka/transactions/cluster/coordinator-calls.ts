/** What a partition or a group asks of a transaction's coordinator, which may be another broker. */
import type { PeerMethod } from '../../../../broker/peers.ts';
import { StorageError } from '../../../../storage/errors.ts';
import type { BrokerView } from '../../../handler.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import type { TransactionalProducer } from '../../transaction-seams.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { MAX_WAIT_FOR_COORDINATOR_MS } from '../limits.ts';
import type { MarkerOrder } from '../markers.ts';
import type { Shard } from '../shard.ts';
import { isDecided, type WriteTarget } from '../transaction.ts';

interface Write {
  readonly producer: TransactionalProducer;
  readonly target: WriteTarget;
}

interface Verdict {
  /** Of the coordinator's bundle. */
  readonly epoch: number;
  readonly outcome: { readonly serial: number } | Pick<Refusal, 'errorCode' | 'errorMessage'>;
}

const VERIFY: PeerMethod<Write, Verdict> = { name: 'kafka.verify-write', isRepeatable: true };
const IS_OWED: PeerMethod<MarkerOrder, boolean> = { name: 'kafka.is-marker-owed', isRepeatable: true };

function unreachable(reason: string): Refusal {
  return new Refusal(ErrorCode.CoordinatorLoadInProgress, `the transaction could not be verified: ${reason}`);
}

export function answerParticipants(broker: BrokerView, coordinator: TransactionCoordinator): void {
  const { ownership, peers } = broker;
  const shardOf = async (transactionalId: string): Promise<Shard> => {
    const shard = await coordinator.shardOf(transactionalId);
    if (!(shard instanceof Refusal)) return shard;
    const code = shard.errorCode === ErrorCode.NotCoordinator ? 'NOT_OWNER' : 'UNAVAILABLE';
    throw new StorageError(code, shard.errorMessage ?? code);
  };
  peers.serve(VERIFY, async ({ producer, target }) => {
    const epoch = ownership.epochOf(ownership.bundleOf(producer.transactionalId));
    const open = (await shardOf(producer.transactionalId)).openFor(producer, target);
    if (!(open instanceof Refusal)) return { epoch, outcome: { serial: open.serial } };
    return { epoch, outcome: { errorCode: open.errorCode, errorMessage: open.errorMessage } };
  });
  peers.serve(IS_OWED, async ({ transactionalId, serial, marker }) => {
    const metadata = broker.metadataOf(ownership.bundleOf(transactionalId));
    const stored = (await shardOf(transactionalId)).get(transactionalId);
    // Either answer could do harm if this broker had been replaced without knowing it.
    await metadata.commit([]);
    return stored?.producerId === marker.producerId && stored.serial === serial && isDecided(stored);
  });
}

/** Resolves to the serial of the producer's open transaction, if that includes the target. It never rejects. */
export async function verifyWrite({ ownership, peers }: BrokerView, write: Write): Promise<number | Refusal> {
  const bundle = ownership.bundleOf(write.producer.transactionalId);
  try {
    const { epoch, outcome } = await peers.callOwner(bundle, VERIFY, write, { timeoutMs: MAX_WAIT_FOR_COORDINATOR_MS });
    // A marker from a later coordinator has made that one's epoch known here.
    if (epoch < ownership.epochOf(bundle)) return unreachable('its coordinator has been replaced');
    if ('serial' in outcome) return outcome.serial;
    if (outcome.errorCode === ErrorCode.NotCoordinator) return unreachable('its coordinator is moving');
    return new Refusal(outcome.errorCode, outcome.errorMessage);
  } catch (error) {
    return unreachable((error as Error).message);
  }
}

/** Whether the marker's transaction had yet to complete at some moment during this call, so that no later one had begun. */
export function isMarkerOwed({ ownership, peers }: BrokerView, order: MarkerOrder): Promise<boolean> {
  const bundle = ownership.bundleOf(order.transactionalId);
  return peers.callOwner(bundle, IS_OWED, order, { timeoutMs: MAX_WAIT_FOR_COORDINATOR_MS });
}
