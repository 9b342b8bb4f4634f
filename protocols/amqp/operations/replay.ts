import { OperationError } from '../../../broker/operations/operation-error.ts';
import { MAX_NAME_BYTES } from '../management/limits.ts';
import { addressOf } from '../management/message-json.ts';
import { checkRoom } from '../management/sending.ts';
import { type LastDeath, lastDeathOf } from '../queues/death.ts';
import { Declined, type Destination, sendRecord } from '../queues/destination.ts';
import type { Queue } from '../queues/queue.ts';
import { asDeadLetter, type TravelledMessage, toRecord, withBlindKeys } from '../queues/stored-message.ts';
import type { Actor } from '../requests/permissions.ts';
import { checkTopics } from '../requests/publish.ts';
import { readHeaders } from '../wire/properties.ts';

/** Past the topic that the queue may have joined, whose other readers have had the message. A stream has no other log. */
function ownLogOf(queue: Queue): Destination {
  if (queue.type === 'stream') return queue;
  return {
    accept(publication): void {
      queue.counters.published++;
      queue.writer.add(publication);
    },
  };
}

/** Consumers often choose a handler by the routing key, which dead-lettering may have replaced. */
function addressBefore({ exchange, routingKeys: [routingKey] }: LastDeath): Buffer | undefined {
  const fits =
    routingKey !== undefined && [exchange, routingKey].every((name) => Buffer.byteLength(name) <= MAX_NAME_BYTES);
  return fits ? addressOf(exchange, Buffer.from(routingKey)) : undefined;
}

/** Puts a copy in the queue `to`, or else where it last died, and resolves once that is on disk. It yields only after handing it over. */
export async function replay(actor: Actor, message: TravelledMessage, to: string | null): Promise<void> {
  const { broker } = actor.server;
  const { address, properties, body } = message.content;
  const death = lastDeathOf(readHeaders(properties));
  const name = to ?? death?.queue;
  if (name === undefined) throw new OperationError('invalid', 'it is no dead letter, so it needs a queue to go to');
  const queue = actor.virtualHost.queue(name);
  checkTopics(actor, '', { routingKey: name, properties }, [queue]);
  checkRoom(broker);
  broker.alarms.noteIncoming(body.length);
  const plain = toRecord((death && addressBefore(death)) ?? address, properties, body, broker.messageClock.nowMs());
  const record = withBlindKeys(plain, message.blindKeys);
  // So that a further death is added to its `x-death`.
  const [failure] = await Promise.all(
    sendRecord([ownLogOf(queue)], message.hasDied ? asDeadLetter(record, true) : record, true),
  );
  if (failure) throw failure instanceof Declined ? new OperationError('unavailable', failure.message) : failure;
  // A queue that is deleted says that it has stored what was on its way.
  queue.checkExists();
}
