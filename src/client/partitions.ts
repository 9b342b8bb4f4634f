import { formatTopicName, parseTopicName, splitPartition } from '../../protocols/native/wire/topic-name.ts';
import { SerialQueue } from '../../storage/serial-queue.ts';
import type { Cluster } from './cluster.ts';
import { asClientError, ClientError } from './errors.ts';

/** What a client's producers and consumers share. */
export interface ClientContext {
  readonly cluster: Cluster;
  readonly partitionRefreshMs: number;
  /** What closing the client must close. */
  readonly children: Set<{ close(): Promise<void> }>;
}

export interface PartitionAddress {
  /** In full, such as `persistent://public/default/orders-partition-3`. */
  readonly topic: string;
  readonly partition: number;
  /** Whether the topic gained it after the producer or consumer was opened. */
  readonly wasAdded: boolean;
}

interface Member {
  open(): Promise<void>;
  close(): Promise<void>;
}

/** One member for each of a topic's partitions, including those that it gains later. */
export class Partitions<T extends Member> {
  readonly members: T[] = [];
  readonly #context: ClientContext;
  readonly #topic: string;
  readonly #create: (address: PartitionAddress) => T;
  readonly #refreshes = new SerialQueue();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(context: ClientContext, topic: string, create: (address: PartitionAddress) => T) {
    this.#context = context;
    this.#topic = topic;
    this.#create = create;
  }

  async open(): Promise<void> {
    await this.refresh();
    if (this.#isClosed) return;
    const refreshQuietly = (): void => {
      // After a failure the next period tries again.
      if (this.#refreshes.isIdle) this.refresh().catch(() => undefined);
    };
    this.#timer = setInterval(refreshQuietly, this.#context.partitionRefreshMs).unref();
  }

  refresh(): Promise<void> {
    return this.#refreshes.run(() => this.#grow()).catch((error: unknown) => Promise.reject(asClientError(error)));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await Promise.all(this.members.map((member) => member.close()));
  }

  async #grow(): Promise<void> {
    const name = parseTopicName(this.#topic);
    const known = this.members.length;
    const count = await this.#context.cluster.partitionsOf(formatTopicName(name), known === 0);
    const added: T[] = [];
    // A plain topic's name goes on to mean partition 0 once it has more.
    for (let index = known; index < Math.max(count, 1); index++) {
      const topic = formatTopicName(name, count === 0 ? undefined : index);
      const partition = count === 0 ? (splitPartition(name.name)?.partition ?? 0) : index;
      added.push(this.#create({ topic, partition, wasAdded: known > 0 }));
    }
    try {
      await Promise.all(added.map((member) => member.open()));
      if (this.#isClosed) throw new ClientError('Closed', 'it was closed');
    } catch (error) {
      await Promise.all(added.map((member) => member.close()));
      throw error;
    }
    for (const member of added) this.members.push(member);
  }
}
