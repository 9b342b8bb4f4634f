import { randomBytes } from 'node:crypto';
import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import { ByteSpan } from '../../../storage/byte-span.ts';
import { MAX_REPLY_BACKLOG_BYTES } from '../limits.ts';
import { Declined, type Destination, type Publication } from '../queues/destination.ts';
import { travelledMessageOf } from '../queues/stored-message.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { DIRECT_REPLY_TO } from '../wire/properties.ts';
import type { Channel } from './channel.ts';

const ADDRESS_PREFIX = `${DIRECT_REPLY_TO}.`;

const consumersByHost = new WeakMap<VirtualHost, Map<string, ReplyConsumer>>();

function answer({ publisher, sequence, bytes }: Publication, failure?: Error): void {
  publisher.onStored({ publisher, firstSequence: sequence, count: 1, bytes }, failure);
}

/** As in RabbitMQ, a reply to a requester that has gone counts as routed, and is confirmed. */
const GONE: Destination = { accept: (publication) => answer(publication) };

/** By address. A virtual host's routing looks here only once one of its clients has used direct reply-to. */
function consumersOf(virtualHost: VirtualHost): Map<string, ReplyConsumer> {
  const known = consumersByHost.get(virtualHost);
  if (known) return known;
  const consumers = new Map<string, ReplyConsumer>();
  consumersByHost.set(virtualHost, consumers);
  virtualHost.addDestinationResolver((key) =>
    key.startsWith(ADDRESS_PREFIX) ? (consumers.get(key) ?? GONE) : undefined,
  );
  return consumers;
}

export function isReplyName(name: string): boolean {
  return name === DIRECT_REPLY_TO || name.startsWith(ADDRESS_PREFIX);
}

/** Whether declaring this name succeeds, which is how a responder learns that its requester still waits. */
export function replyQueueExists(virtualHost: VirtualHost, name: string): boolean {
  return name === DIRECT_REPLY_TO || (consumersByHost.get(virtualHost)?.has(name) ?? false);
}

/** A requester's consumer of `amq.rabbitmq.reply-to`. Replies go straight to its socket, with no queue between. */
export class ReplyConsumer implements Destination {
  readonly tag: string;
  /** Takes the place of `amq.rabbitmq.reply-to` in the requests. Nobody can guess it. */
  readonly address = ADDRESS_PREFIX + randomBytes(18).toString('base64url');
  readonly #channel: Channel;
  readonly #tagBytes: ByteSpan;
  #hasWarned = false;

  constructor(channel: Channel, tag: string) {
    this.#channel = channel;
    this.tag = tag;
    this.#tagBytes = ByteSpan.of(Buffer.from(tag));
  }

  start(): void {
    this.#channel.replyConsumer = this;
    consumersOf(this.#channel.session.virtualHost).set(this.address, this);
  }

  cancel(): void {
    this.#channel.replyConsumer = undefined;
    consumersOf(this.#channel.session.virtualHost).delete(this.address);
  }

  accept(publication: Publication): void {
    const channel = this.#channel;
    const { output, isClosing, virtualHost } = channel.session;
    // A transaction may have routed the reply before the requester left.
    if (isClosing || channel.replyConsumer !== this) {
      answer(publication);
    } else if (output.unsentBytes >= MAX_REPLY_BACKLOG_BYTES) {
      this.#warnOfBacklog();
      answer(publication, new Declined('the requester does not read its replies'));
    } else {
      const mark = { deliveryTag: channel.unacknowledged.nextTag(), redelivered: false };
      output.frames().deliver(channel.number, this.#tagBytes, mark, travelledMessageOf(publication.record).content);
      channel.session.server.traffic.sent(1, valueBytesOf(publication.record));
      channel.counters.deliveredNoAck++;
      virtualHost.counters.deliveredNoAck++;
      answer(publication);
    }
  }

  #warnOfBacklog(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    const fields = { channel: this.#channel.number, limitBytes: MAX_REPLY_BACKLOG_BYTES };
    this.#channel.session.logger.warn(fields, 'dropping direct replies to a client that does not read them');
  }
}
