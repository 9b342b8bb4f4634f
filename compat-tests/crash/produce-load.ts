import { connect, type Socket } from 'node:net';
import { CompressionTypes, type Message, Partitioners, type Producer } from 'kafkajs';
import { checkStream } from './checker.ts';
import { kafkaClient, withAdmin, withBroker } from './kafka-clients.ts';
import type { Load } from './load.ts';
import { type Found, identify, messageBody } from './messages.ts';
import type { Random } from './random.ts';

const PARTITIONS = [0, 1, 2];
/** The least that Kafka allows. */
const SEGMENT_BYTES = 1024 * 1024;
const MAX_MESSAGES_PER_BATCH = 60;
/** With one more message of any size, a batch still fits the default `max.message.bytes`. */
const MAX_BATCH_BYTES = 600_000;

interface Batch {
  partition: number;
  firstNumber: number;
  bodies: Buffer[];
}

interface Stored extends Found {
  offset: number;
  attempt: number;
}

/**
 * One idempotent producer, the only writer of its topic, so a message's number must equal its offset.
 *
 * kafkajs takes its sequence numbers back when a send fails. Idempotence therefore holds only while one send is in
 * flight and a failed one is repeated with the same messages, which is what this does.
 */
export class ProduceLoad implements Load {
  readonly name: string;
  progress = 0;
  /** Batches that the broker had stored without the producer knowing, and so received again. Known after `verify`. */
  repeatsOfStoredBatches = 0;
  readonly #address: string;
  readonly #random: Random;
  readonly #producer: Producer;
  readonly #sockets = new Set<Socket>();
  readonly #faults: string[] = [];
  readonly #acknowledgedCounts = PARTITIONS.map(() => 0);
  /** For each partition, the attempt that was answered, by the first offset of each batch that needed several. */
  readonly #answeredAttempts = PARTITIONS.map(() => new Map<number, number>());
  #unanswered: Batch[] | undefined;
  #attempt = 0;

  constructor(topic: string, address: string, random: Random) {
    this.name = topic;
    this.#address = address;
    this.#random = random;
    const socketFactory = ({ host, port, onConnect }): Socket => {
      const socket = connect({ host, port, noDelay: true }, onConnect);
      this.#sockets.add(socket);
      return socket.on('close', () => this.#sockets.delete(socket));
    };
    this.#producer = kafkaClient(address, { socketFactory }).producer({
      idempotent: true,
      allowAutoTopicCreation: false,
      createPartitioner: Partitioners.DefaultPartitioner,
      retry: { retries: 1 },
    });
  }

  async prepare(): Promise<void> {
    const configEntries = [{ name: 'segment.bytes', value: `${SEGMENT_BYTES}` }];
    const topics = [{ topic: this.name, numPartitions: PARTITIONS.length, configEntries }];
    await withAdmin(this.#address, (admin) => admin.createTopics({ topics }));
    await this.#producer.connect();
  }

  async run(): Promise<never> {
    for (;;) await this.#send();
  }

  /** Discards replies until the broker dies, as a broken network would. Returns whether one has been discarded. */
  loseReplies(): () => boolean {
    let lost = false;
    for (const socket of this.#sockets) {
      socket.removeAllListeners('data').on('data', () => {
        lost = true;
      });
    }
    return () => lost;
  }

  async verify(): Promise<string[]> {
    await this.#send();
    for (const partition of PARTITIONS) {
      const stream = this.#streamOf(partition);
      const found = await this.#read(partition);
      const sentCount = this.#acknowledgedCounts[partition];
      this.#faults.push(...checkStream({ stream, sentCount, required: Array(sentCount).keys(), found }));
      const moved = found.find(({ number, offset }) => number !== offset);
      if (moved) this.#faults.push(`${stream}: message ${moved.number} has offset ${moved.offset}`);
      for (const [offset, attempt] of this.#answeredAttempts[partition]) {
        if (found[offset]?.attempt < attempt) this.repeatsOfStoredBatches++;
      }
    }
    return this.#faults;
  }

  summary(): string {
    return `${this.progress} messages, ${this.repeatsOfStoredBatches} stored batches sent again`;
  }

  async close(): Promise<void> {
    for (const socket of this.#sockets) socket.destroy(new Error('the test is over'));
    await this.#producer.disconnect();
  }

  #streamOf(partition: number): string {
    return `${this.name}-${partition}`;
  }

  #nextBatch(partition: number): Batch {
    const firstNumber = this.#acknowledgedCounts[partition];
    const count = 1 + this.#random(MAX_MESSAGES_PER_BATCH);
    const bodies: Buffer[] = [];
    for (let bytes = 0; bodies.length < count && bytes < MAX_BATCH_BYTES; ) {
      const body = messageBody(this.#streamOf(partition), firstNumber + bodies.length);
      bodies.push(body);
      bytes += body.length;
    }
    return { partition, firstNumber, bodies };
  }

  async #send(): Promise<void> {
    this.#attempt = this.#unanswered === undefined ? 0 : this.#attempt + 1;
    this.#unanswered ??= PARTITIONS.map((partition) => this.#nextBatch(partition));
    // The header shows afterwards which attempt the broker stored.
    const headers = { attempt: `${this.#attempt}` };
    const messages = this.#unanswered.flatMap(({ partition, bodies }): Message[] =>
      bodies.map((value) => ({ partition, value, headers })),
    );
    const compression = messages.length % 4 === 0 ? CompressionTypes.GZIP : CompressionTypes.None;
    const replies = await this.#producer.send({ topic: this.name, messages, compression });
    for (const { partition, firstNumber, bodies } of this.#unanswered) {
      const offset = Number(replies.find((reply) => reply.partition === partition)?.baseOffset);
      if (offset !== firstNumber) {
        throw new Error(`${this.#streamOf(partition)}: message ${firstNumber} was acknowledged at offset ${offset}`);
      }
      if (this.#attempt > 0) this.#answeredAttempts[partition].set(offset, this.#attempt);
      this.#acknowledgedCounts[partition] += bodies.length;
    }
    this.progress += messages.length;
    this.#unanswered = undefined;
  }

  #read(partition: number): Promise<Stored[]> {
    return withBroker(this.#address, async (broker) => {
      const found: Stored[] = [];
      for (let next = 0; ; ) {
        const partitions = [{ partition, fetchOffset: `${next}`, maxBytes: 4 * SEGMENT_BYTES }];
        const { responses } = await broker.fetch({ maxWaitTime: 0, topics: [{ topic: this.name, partitions }] });
        const { messages, highWatermark } = responses[0].partitions[0];
        for (const { offset, value, headers } of messages) {
          found.push({ ...identify(value), offset: Number(offset), attempt: Number(`${headers.attempt}`) });
        }
        const reached = (found.at(-1)?.offset ?? -1) + 1;
        if (reached <= next || reached >= Number(highWatermark)) return found;
        next = reached;
      }
    });
  }
}
