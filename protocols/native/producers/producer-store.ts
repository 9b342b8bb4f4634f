import type { Topic } from '../../../broker/topics/topics.ts';
import { openOnce } from '../../../storage/open-once.ts';
import type { StateLog } from '../../../storage/state/state-log.ts';
import type { BrokerView } from '../../handler.ts';

const STATE_NAME = 'native-producers';

/** One JSON value of one partition. */
export interface Slot<T> {
  read(): T | undefined;
  /** Resolves once it is on disk. */
  write(value: T): Promise<void>;
}

const keysOf = (log: StateLog): string[] => Array.from(log.entries(), ([key]) => key);
const topicIdOf = (key: string): string => key.slice(0, key.indexOf('/'));

async function removeTopics(log: StateLog, topicIds: ReadonlySet<string>): Promise<void> {
  const stale = keysOf(log).filter((key) => topicIds.has(topicIdOf(key)));
  if (stale.length > 0) await log.write(stale.map((key) => ({ key, value: null })));
}

/** What the broker remembers of each partition's producers, under `TOPIC_ID/PARTITION/KIND` in its bundle's state log. */
export class ProducerStore {
  readonly #broker: BrokerView;
  readonly #logs = new Map<number, Promise<StateLog>>();

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  async slot<T>(bundle: number, topic: Topic, partition: number, kind: 'epoch' | 'sequences'): Promise<Slot<T>> {
    const log = await openOnce(this.#logs, bundle, async () => {
      const opened = await this.#broker.stateLog(STATE_NAME, bundle);
      await removeTopics(opened, await this.#broker.topics.deletedAmong(keysOf(opened).map(topicIdOf)));
      return opened;
    });
    const key = `${topic.id}/${partition}/${kind}`;
    return {
      read: () => JSON.parse(log.get(key)?.toString() ?? 'null') ?? undefined,
      write: async (value) => {
        if (!this.#broker.topics.getById(topic.id)) return;
        await log.write([{ key, value: Buffer.from(JSON.stringify(value)) }], 'fsync');
      },
    };
  }

  /** A state log that is not open is swept when it opens. */
  async forgetTopic({ id }: Topic): Promise<void> {
    for (const log of this.#logs.values()) await removeTopics(await log, new Set([id]));
  }

  release(bundle: number): void {
    this.#logs.delete(bundle);
  }
}
