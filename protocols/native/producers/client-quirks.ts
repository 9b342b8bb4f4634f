import { Refusal } from '../wire/errors.ts';
import type { MessageMetadata } from '../wire/structures.ts';

/** Python's and Node's clients wrap this one. */
const isCppClient = (clientVersion: string): boolean => clientVersion.startsWith('Pulsar-CPP');
const isGoClient = (clientVersion: string): boolean => clientVersion.startsWith('Pulsar Go');

/** The error that makes this client fail one message and go on with the next, if it has one. */
export function refusalOfOneMessage(clientVersion: string, error: unknown): Refusal | undefined {
  if (!(error instanceof Refusal) || error.code !== 'NotAllowedError' || isGoClient(clientVersion)) return undefined;
  // On any other error it drops the whole connection and sends the same message again, until that times out.
  return isCppClient(clientVersion) ? new Refusal('ChecksumError', error.message) : error;
}

/** Go's key-based batcher sends batches in the order of their keys, so a lower sequence id need not be a repeat. */
export function mayBeOutOfSequence(clientVersion: string, metadata: MessageMetadata): boolean {
  const isKeyed = metadata.partitionKey !== undefined || metadata.orderingKey !== undefined;
  return isKeyed && metadata.numMessagesInBatch !== undefined && isGoClient(clientVersion);
}
