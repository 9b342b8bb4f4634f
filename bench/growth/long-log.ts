import { format } from '../capacity/scenario.ts';
import { ArrivalError } from '../load/arrivals.ts';
import { readCounter } from '../load/bytes.ts';
import { readTopic } from '../load/kafka-consumer.ts';
import { prepareProducers, produceOne } from '../load/kafka-producer.ts';
import type { ReadCheck, Receipts } from '../load/kafka-receipts.ts';
import type { Topic } from '../load/kafka-topic.ts';
import { BatchField } from '../load/kafka-wire.ts';
import { KafkaCaller } from './kafka-caller.ts';
import { measureLifeCycle, type Population } from './life-cycle.ts';
import type { GrowthScenario } from './scenario.ts';

const GB = 1e9;
const MESSAGE_BYTES = 1024;
const LONG = 'long';
/** Takes the traffic before the crash, which is the same at both sizes so that only what is stored differs. */
const RECENT = 'recent';
const RECENT_BYTES = 0.25 * GB;

/** A topic's receipts, and then `laterCount` batches that have none. */
export function followedBy(receipts: Receipts, laterCount: number): ReadCheck {
  const check = receipts.startReading();
  const end = receipts.messages;
  let later = 0;
  return {
    onBatch(partition, batch) {
      if (readCounter(batch, BatchField.baseOffset) < end) check.onBatch(partition, batch);
      else later++;
    },
    verify() {
      check.verify();
      if (later !== laterCount) throw new ArrivalError(`${laterCount} later batches were sent and ${later} arrived`);
    },
  };
}

export const longLog: GrowthScenario = {
  name: 'log',
  fullSize: 10 * GB,
  title: 'One partition of 1 KiB messages',
  sizeTitle: (size) => `${format(size / GB)} GB`,
  run(subject, size, note, options) {
    const topicOf = (name: string): Topic => ({ endpoint: subject.life.endpoints.kafka, name, partitionCount: 1 });
    const filled = new Map<string, Receipts>();
    let singles = 0;
    const fill = async (name: string, maxBytes: number): Promise<void> => {
      await KafkaCaller.lend(subject.life.endpoints.kafka, (caller) => caller.createTopics([name]));
      const produce = prepareProducers(topicOf(name), MESSAGE_BYTES);
      filled.set(name, await produce({ seconds: Number.POSITIVE_INFINITY, maxBytes }));
    };
    const population: Population = {
      build: () => fill(LONG, size),
      use: () => fill(RECENT, Math.min(size, RECENT_BYTES)),
      async sendOne() {
        await produceOne(topicOf(LONG), MESSAGE_BYTES);
        singles++;
      },
      async check() {
        for (const [name, receipts] of filled) {
          await readTopic(topicOf(name), followedBy(receipts, name === LONG ? singles : 0));
        }
      },
    };
    return measureLifeCycle(subject, population, note, options);
  },
};
