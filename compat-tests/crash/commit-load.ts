import type { Broker } from 'kafkajs';
import { eventually } from '../support/eventually.ts';
import { checkCommit } from './checker.ts';
import { withAdmin, withBroker } from './kafka-clients.ts';
import type { Load } from './load.ts';

const TOPIC = 'committed';
const PARTITIONS = [0, 1];
const NO_OFFSET = -1;

interface Group {
  groupId: string;
  sent: number;
  acknowledged: number;
}

/** A coordinator may ask for patience while it loads its groups. */
function onceCoordinated<T>(broker: Broker, groupId: string, request: () => Promise<T>): Promise<T> {
  const attempt = async (): Promise<T | undefined> => {
    try {
      await broker.findGroupCoordinator({ groupId, coordinatorType: 0 });
      return await request();
    } catch (error) {
      if (error.name === 'KafkaJSProtocolError' && error.retriable) return undefined;
      throw error;
    }
  };
  return eventually<T>(attempt, `the coordinator of ${groupId}`);
}

/** Commits ever higher offsets, and checks them after each restart, before a new commit could hide a lost one. */
export class CommitLoad implements Load {
  readonly name = 'offset commits';
  progress = 0;
  readonly #address: string;
  readonly #faults: string[] = [];
  /** The first group commits once, so its offsets must last through every later recovery and compaction. */
  readonly #groups: Group[] = ['idle', 'busy-a', 'busy-b'].map((groupId) => ({
    groupId,
    sent: NO_OFFSET,
    acknowledged: NO_OFFSET,
  }));

  constructor(address: string) {
    this.#address = address;
  }

  async prepare(): Promise<void> {
    const topics = [{ topic: TOPIC, numPartitions: PARTITIONS.length }];
    await withAdmin(this.#address, (admin) => admin.createTopics({ topics }));
    await withBroker(this.#address, async (broker) => {
      await this.#check(broker);
      await this.#commit(broker, this.#groups[0]);
    });
  }

  run(): Promise<never> {
    return withBroker(this.#address, async (broker) => {
      await this.#check(broker);
      for (;;) for (const group of this.#groups.slice(1)) await this.#commit(broker, group);
    });
  }

  async verify(): Promise<string[]> {
    await withBroker(this.#address, (broker) => this.#check(broker));
    return this.#faults;
  }

  summary(): string {
    return `${this.progress} commits`;
  }

  async #commit(broker: Broker, group: Group): Promise<void> {
    const offset = ++group.sent;
    const partitions = PARTITIONS.map((partition) => ({ partition, offset: `${offset}` }));
    const topics = [{ topic: TOPIC, partitions }];
    await broker.offsetCommit({ groupId: group.groupId, groupGenerationId: -1, memberId: '', topics });
    group.acknowledged = offset;
    this.progress++;
  }

  async #check(broker: Broker): Promise<void> {
    const topics = [{ topic: TOPIC, partitions: PARTITIONS.map((partition) => ({ partition })) }];
    for (const { groupId, acknowledged, sent } of this.#groups) {
      const { responses } = await onceCoordinated(broker, groupId, () => broker.offsetFetch({ groupId, topics }));
      for (const partition of PARTITIONS) {
        const found = responses[0]?.partitions.find((one) => one.partition === partition)?.offset;
        this.#faults.push(...checkCommit(`${groupId}, partition ${partition}`, acknowledged, sent, Number(found)));
      }
    }
  }
}
