import { Operations } from '../../../../broker/operations/operations.ts';
import { singleNodeOwnership } from '../../../../broker/ownership.ts';
import { LocalPeers } from '../../../../broker/peers.ts';
import { SubscriptionRegistry } from '../../../../broker/topics/subscriptions/subscription-registry.ts';
import { TopicRegistry } from '../../../../broker/topics/topic-registry.ts';
import { buildBatch } from '../../../../storage/records/batch-builder.ts';
import { StorageRig } from '../../../../storage/test-support/storage-rig.ts';
import { originOf } from '../../messages/details.ts';
import { toRecords } from '../../messages/to-records.ts';
import { TopicResolver } from '../../topics/topic-resolver.ts';
import { TopicRights } from '../../topics/topic-rights.ts';
import { AckType, InitialPosition, SubscriptionType } from '../../wire/commands.ts';
import { decodeContent, packBatch, unpackBatch } from '../../wire/frames.ts';
import { startConsumers } from '../index.ts';
import { ackSetFrom } from '../positions.ts';

/** A connection with one consumer, and no socket. */
class Peer {
  client;
  hasRoom = true;
  rights = new TopicRights({ may: () => true }, { name: 'anyone' });
  /** The commands that it was sent, but for messages. */
  answers = [];
  /** Each MESSAGE, with its `content`. */
  frames = [];
  #rig;
  #own;
  #taken = 0;

  constructor(rig) {
    this.#rig = rig;
    this.client = { logger: rig.logger, remote: { host: '127.0.0.1', port: 1 } };
    this.#own = rig.consumers.connect(this);
  }

  send(command, content) {
    if (command.type === 'message') this.frames.push({ ...command, content });
    else this.answers.push(command);
  }

  /** Resolves to the last answer, once all that the command set off has happened. Rejects with a refusal. */
  async ask(type, fields = {}) {
    await this.#own.handlers[type]({ type, consumerId: 1n, ...fields });
    await this.#rig.settle();
    return this.answers.at(-1);
  }

  flow(permits) {
    return this.ask('flow', { permits });
  }

  /** The messages that came since the last call, each with an id that acknowledges it alone. */
  take() {
    const frames = this.frames.slice(this.#taken);
    this.#taken = this.frames.length;
    return frames.flatMap(({ content, messageId, redeliveryCount }) => {
      const { metadata, payload } = decodeContent(content);
      const size = metadata.numMessagesInBatch;
      const singles = size === undefined ? [{ metadata, payload }] : unpackBatch(payload, size);
      return singles.map((single, index) => ({
        value: single.payload.toString(),
        key: single.metadata.partitionKey?.toString(),
        redeliveryCount,
        id: size > 1 ? { ...messageId, ackSet: allBut(index, size) } : messageId,
      }));
    });
  }

  values() {
    return this.take().map(({ value }) => value);
  }

  ack(messages, ackType = AckType.individual) {
    return this.ask('ack', { ackType, messageIds: messages.map(({ id }) => id) });
  }

  async setRoom(hasRoom) {
    this.hasRoom = hasRoom;
    if (hasRoom) this.#own.resume();
    await this.#rig.settle();
  }

  async disconnect() {
    this.#own.close();
    await this.#rig.settle();
  }
}

function allBut(index, size) {
  const words = ackSetFrom(0, size);
  words[index >> 6] ^= 1n << BigInt(index % 64);
  return words;
}

/** The consumer side over real storage and a manual clock, with one topic named `topic`. */
export class ConsumersRig extends StorageRig {
  consumers;
  topics;
  subscriptions;
  topic;
  log;
  #autoSplit;

  static async start({ autoSplit = undefined, partitionCount = 1 } = {}) {
    const rig = new ConsumersRig();
    rig.#autoSplit = autoSplit;
    await rig.open(partitionCount);
    return rig;
  }

  async open(partitionCount = 1) {
    await super.open();
    this.topics = await TopicRegistry.open(this.storage, { partitionCount, config: new Map() });
    const ownership = singleNodeOwnership('cluster', 4);
    const { storage, topics, logger, clock } = this;
    this.subscriptions = await SubscriptionRegistry.open({ storage, topics, ownership, logger, cacheBytes: 2 ** 26 });
    this.topic = this.topics.get('topic') ?? (await this.topics.create({ name: 'topic' }));
    this.log = await this.topics.log(this.topic, 0);
    const { subscriptions } = this;
    const broker = {
      topics,
      subscriptions,
      ownership,
      operations: new Operations({ peers: new LocalPeers() }),
      logger,
      messageClock: clock,
      livenessClock: clock,
    };
    this.consumers = startConsumers({ broker, resolver: new TopicResolver(broker, false) }, this.#autoSplit);
  }

  /** `type` is a key of `SubscriptionType`. The other fields are those of SUBSCRIBE. */
  async subscribe(type, { permits = 1000, ...fields } = {}) {
    const peer = new Peer(this);
    const defaults = { topic: 'topic', subscription: 's', requestId: 1n, initialPosition: InitialPosition.earliest };
    await peer.ask('subscribe', { ...defaults, subscriptionType: SubscriptionType[type], ...fields });
    await peer.flow(permits);
    return peer;
  }

  async append(batch) {
    await this.log.append(batch);
    await this.settle();
  }

  /** Stores one SEND. A message is `value` or `key=value`, and an array of them is a batch. */
  publish(messages, outer = {}) {
    const singles = [messages].flat().map((text) => {
      const [value, key] = text.split('=').reverse();
      const payload = Buffer.from(value);
      return { metadata: { partitionKey: key && Buffer.from(key), payloadSize: payload.length }, payload };
    });
    const metadata = { producerName: 'p', sequenceId: 0n, publishTime: this.clock.nowMs(), ...outer };
    const content = Array.isArray(messages)
      ? { metadata: { ...metadata, numMessagesInBatch: singles.length }, payload: packBatch(singles) }
      : { metadata: { ...metadata, ...singles[0].metadata }, payload: singles[0].payload };
    const placement = { origin: originOf(this.topic, 0), timestampMs: this.clock.nowMs() };
    return this.append(buildBatch(toRecords(content, placement).records));
  }

  async publishEach(messages) {
    for (const message of messages) await this.publish(message);
  }
}

export const numbers = (from, to) => Array.from({ length: to - from }, (_, index) => String(from + index));
