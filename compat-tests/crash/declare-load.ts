import { setTimeout as delay } from 'node:timers/promises';
import { withSession } from './amqp-clients.ts';
import { withAdmin } from './kafka-clients.ts';
import { allEnded, type Endpoints, type Load } from './load.ts';
import type { Random } from './random.ts';

/** Spreads the declarations over a round, and keeps them to a few thousand in all. */
const MAX_PAUSE_MS = 40;
const EXCHANGE = 'amq.direct';
const PARTITION_COUNT = 2;

/** Creates topics, and durable queues with a binding each, under names that are never used twice. */
export class DeclareLoad implements Load {
  readonly name = 'declarations';
  readonly #endpoints: Endpoints;
  readonly #random: Random;
  readonly #topics: string[] = [];
  readonly #queues: string[] = [];
  #namesUsed = 0;

  constructor(endpoints: Endpoints, random: Random) {
    this.#endpoints = endpoints;
    this.#random = random;
  }

  get progress(): number {
    return Math.min(this.#topics.length, this.#queues.length);
  }

  run(): Promise<void> {
    const topics = withAdmin(this.#endpoints.kafka, (admin) =>
      this.#declare(this.#topics, async (topic) => {
        const topics = [{ topic, numPartitions: PARTITION_COUNT }];
        if (!(await admin.createTopics({ topics, waitForLeaders: false }))) throw new Error(`${topic} already exists`);
      }),
    );
    const queues = withSession(this.#endpoints.amqp, async ({ connection, watch }) => {
      const channel = watch(await connection.createChannel());
      await this.#declare(this.#queues, async (queue) => {
        await channel.assertQueue(queue, { durable: true });
        await channel.bindQueue(queue, EXCHANGE, queue);
      });
    });
    return allEnded([topics, queues]);
  }

  async verify(): Promise<string[]> {
    const { topics } = await withAdmin(this.#endpoints.kafka, (admin) => admin.fetchTopicMetadata());
    const partitionCounts = new Map(topics.map(({ name, partitions }) => [name, partitions.length]));
    const lostTopics = this.#topics.filter((topic) => partitionCounts.get(topic) !== PARTITION_COUNT);
    return [
      ...lostTopics.map((topic) => `the topic ${topic} is lost`),
      ...(await this.#unroutableQueues()).map((queue) => `the queue ${queue} or its binding is lost`),
    ];
  }

  summary(): string {
    return `${this.#topics.length} topics, ${this.#queues.length} bound queues`;
  }

  async #declare(declared: string[], create: (name: string) => Promise<void>): Promise<never> {
    for (;;) {
      const name = `declared-${this.#namesUsed++}`;
      await create(name);
      declared.push(name);
      await delay(this.#random(MAX_PAUSE_MS));
    }
  }

  #unroutableQueues(): Promise<string[]> {
    return withSession(this.#endpoints.amqp, async ({ connection, watch }) => {
      const channel = watch(await connection.createConfirmChannel());
      const returned: string[] = [];
      channel.on('return', ({ fields }) => returned.push(fields.routingKey));
      for (const queue of this.#queues) channel.publish(EXCHANGE, queue, Buffer.alloc(0), { mandatory: true });
      await channel.waitForConfirms();
      return returned;
    });
  }
}
