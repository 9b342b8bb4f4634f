import { publishFrames } from '../load/amqp-wire.ts';
import { ArrivalError, Arrivals } from '../load/arrivals.ts';
import { peakResidentBytes } from '../meter.ts';
import { diskUse, settledDiskUse } from './disk-use.ts';
import { MESSAGE_BYTES, NumberedMessages } from './numbered-messages.ts';
import {
  type Finding,
  format,
  MAX_RESTART_MS,
  MB,
  measurePhase,
  memory,
  type Scenario,
  withChannel,
} from './scenario.ts';
import type { Ending, Subject } from './subject.ts';

const QUEUE = 'backlog';
/** A state log is not compacted below 1 MiB, and the metadata's file keeps its free pages. */
const MAX_BYTES_LEFT = 2 * MB;

export const backlog: Scenario = {
  name: 'backlog',
  fullSize: 10_000_000,
  title: (size) => `A backlog of ${format(size)} persistent messages of ${MESSAGE_BYTES} bytes, in one classic queue`,
  runsOnPeer: true,
  async run(subject, size, note) {
    const messages = new NumberedMessages(size);
    await withChannel(subject.life.url, (channel) => channel.assertQueue(QUEUE, { durable: true }));
    const emptyBytes = diskUse(subject.dataDir).bytes;

    const fill = (): Promise<void> => messages.publish(subject.life.url, (body) => publishFrames(QUEUE, body));
    (await measurePhase(subject, 'Filling', size, fill)).forEach(note);
    note({ title: 'Holding: on disk, MB', value: (diskUse(subject.dataDir).bytes - emptyBytes) / MB });

    // The crash comes first, since a clean stop would leave it no journal to replay.
    for (const ending of ['SIGKILL', 'SIGTERM'] as const) (await restart(subject, ending, messages)).forEach(note);

    (await measurePhase(subject, 'Draining', size, () => drain(subject, messages))).forEach(note);
    await requireCount(subject, 0);
    const leftBytes = (await settledDiskUse(subject.dataDir)).bytes - emptyBytes;
    note({ title: 'Drained: left on disk, MB', value: leftBytes / MB, limit: MAX_BYTES_LEFT / MB });
  },
};

async function restart(subject: Subject, ending: Ending, messages: NumberedMessages): Promise<Finding[]> {
  await subject.restart(ending);
  const { url, pid, spawnedAtMs } = subject.life;
  const first = await messages.peek(url, QUEUE);
  const elapsedMs = Date.now() - spawnedAtMs;
  if (first !== 0) throw new ArrivalError(`After ${ending} the queue began with item ${first}`);
  return [
    { title: `After ${ending}: spawn to first delivery, ms`, value: elapsedMs, limit: MAX_RESTART_MS },
    memory(`After ${ending}: peak resident memory`, peakResidentBytes(pid)),
  ];
}

async function drain(subject: Subject, messages: NumberedMessages): Promise<void> {
  const arrivals = new Arrivals(1);
  await messages.consume(subject.life.url, QUEUE, (messageNumber) => {
    arrivals.record(0, messageNumber, true);
    return messageNumber === messages.count - 1;
  });
  arrivals.verify(() => messages.count);
}

async function requireCount({ life }: Subject, expected: number): Promise<void> {
  const { messageCount } = await withChannel(life.url, (channel) => channel.checkQueue(QUEUE));
  if (messageCount !== expected) throw new ArrivalError(`The queue holds ${messageCount} messages, not ${expected}`);
}
