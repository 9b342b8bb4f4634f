import { format } from '../capacity/scenario.ts';
import { range } from '../load/bytes.ts';
import { KafkaCaller } from './kafka-caller.ts';
import { measureLifeCycle, type Population } from './life-cycle.ts';
import type { GrowthScenario } from './scenario.ts';
import { sideBySide } from './side-by-side.ts';
import { TopicContents } from './topic-contents.ts';

const TOPICS_PER_REQUEST = 250;
const CONNECTIONS = 2;

const nameOf = (topic: number): string => `customer-events-${topic}`;

export const topics: GrowthScenario = {
  name: 'topics',
  fullSize: 100_000,
  title: 'Topics, each written to',
  sizeTitle: (size) => `${format(size)} topics`,
  run(subject, size, note, options) {
    const contents = new TopicContents(size);
    const write = async (caller: KafkaCaller, group: number[]): Promise<void> => {
      const offsets = await caller.produce(group.map(nameOf), group.map(contents.nextBatch));
      for (const [index, topic] of group.entries()) contents.acknowledge(topic, offsets[index] as number);
    };
    const forAll = async (serve: (caller: KafkaCaller, group: number[]) => Promise<void>): Promise<void> => {
      await sideBySide(Math.ceil(size / TOPICS_PER_REQUEST), CONNECTIONS, (request) => {
        const first = request * TOPICS_PER_REQUEST;
        const group = range(Math.min(TOPICS_PER_REQUEST, size - first)).map((index) => first + index);
        return KafkaCaller.lend(subject.life.endpoints.kafka, (caller) => serve(caller, group));
      });
    };
    const population: Population = {
      growsRoutines: true,
      build: () => forAll((caller, group) => caller.createTopics(group.map(nameOf)).then(() => write(caller, group))),
      use: () => forAll(write),
      sendOne: () => KafkaCaller.lend(subject.life.endpoints.kafka, (caller) => write(caller, [size - 1])),
      check: () =>
        forAll(async (caller, group) => {
          const fetched = await caller.fetch(group.map(nameOf));
          for (const [index, topic] of group.entries()) contents.verify(topic, fetched[index] as Buffer);
        }),
    };
    return measureLifeCycle(subject, population, note, options);
  },
};
