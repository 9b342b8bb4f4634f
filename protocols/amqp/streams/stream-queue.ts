import { isDeepStrictEqual } from 'node:util';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Queue, QueueHome } from '../queues/queue.ts';
import type { QueueContents } from '../queues/queue-contents.ts';
import { contentOf } from '../queues/stored-message.ts';
import { notFound } from '../topology/names.ts';
import { retentionConfig } from './retention.ts';
import { StreamContents } from './stream-contents.ts';

/**
 * A stream is a topic of one partition, named by the queue's id, so the sweeper enforces its limits whether or not it is
 * open. No client can name this namespace, since theirs all have a slash.
 */
export const STREAM_NAMESPACE = 'amqp-streams';

/** The topic behind one stream queue, which is created when the queue is first opened. Changes to it run in turn. */
class StreamTopic {
  readonly #queue: Queue;
  readonly #broker: QueueHome['broker'];
  readonly #changes = new SerialQueue();
  #isErased = false;

  constructor(queue: Queue, { broker }: QueueHome) {
    this.#queue = queue;
    this.#broker = broker;
  }

  open(): Promise<Topic> {
    return this.#changes.run(async () => {
      if (this.#isErased) throw notFound(this.#queue.description);
      const topic = { name: this.#queue.definition.id, namespace: STREAM_NAMESPACE, partitionCount: 1 };
      return (await this.#update()) ?? this.#broker.topics.create({ ...topic, config: this.#config });
    });
  }

  async configure(): Promise<void> {
    try {
      await this.#changes.run(() => this.#update());
    } catch (err) {
      this.#broker.logger.error({ queue: this.#queue.name, err }, "could not store a stream's new limits");
    }
  }

  erase(alongside: readonly MetadataWrite[]): Promise<void> {
    return this.#changes.run(async () => {
      const topic = this.#topic;
      if (topic) await this.#broker.topics.delete(topic, alongside, this.#broker.metadata);
      else if (alongside.length > 0) await this.#broker.metadata.commit(alongside);
      this.#isErased = true;
    });
  }

  get #topic(): Topic | undefined {
    return this.#broker.topics.get(this.#queue.definition.id, STREAM_NAMESPACE);
  }

  get #config(): Map<string, string> {
    return retentionConfig(this.#queue.definition.arguments, this.#queue.policy);
  }

  async #update(): Promise<Topic | undefined> {
    const topic = this.#topic;
    const config = this.#config;
    if (!topic || isDeepStrictEqual(topic.config, config)) return topic;
    return this.#broker.topics.update(topic, () => ({ config }));
  }
}

const streamTopics = new WeakMap<Queue, StreamTopic>();

function streamTopicOf(queue: Queue, home: QueueHome): StreamTopic {
  const stream = streamTopics.get(queue) ?? new StreamTopic(queue, home);
  streamTopics.set(queue, stream);
  return stream;
}

export async function openStream(queue: Queue, home: QueueHome): Promise<QueueContents> {
  const { subscriptions, messageClock } = home.broker;
  const topic = await streamTopicOf(queue, home).open();
  const log = await subscriptions.reach(topic, 0);
  return new StreamContents({
    source: { log, contentOf, openReader: (offset) => subscriptions.openReader(topic, 0, offset) },
    description: queue.description,
    clock: messageClock,
    onPolicyChanged: () => void configureStream(queue, home),
  });
}

/**
 * Brings a stream's limits in line with its policy, without opening it. `Queue.applyPolicy` has to call this for a stream
 * that is not open. It writes only what has changed, and logs a failure instead of rejecting.
 */
export function configureStream(queue: Queue, home: QueueHome): Promise<void> {
  return streamTopicOf(queue, home).configure();
}

/** Deletes the messages, open or not, in one metadata commit with `alongside`. */
export function eraseStream(queue: Queue, home: QueueHome, alongside: readonly MetadataWrite[]): Promise<void> {
  return streamTopicOf(queue, home).erase(alongside);
}
