import { DELAY_BEFORE_BODY, delayedPublishFrames } from '../load/amqp-wire.ts';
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
import { Timetable } from './timetable.ts';

const EXCHANGE = 'delayed';
const QUEUE = 'due';
const PROBE_QUEUE = 'probe';
/** Before the first message falls due, there must be time to publish them all, rest and restart twice. */
const LEAD = { fixedMs: 20_000, msPerMessage: 0.04 };
const SPREAD_MS_PER_MESSAGE = 0.06;
const PATIENCE_MS = 30_000;
/** As for a drained backlog. */
const MAX_BYTES_LEFT = 2 * MB;

export const delayed: Scenario = {
  name: 'delayed',
  fullSize: 1_000_000,
  title: (size) => {
    const spread = format((size * SPREAD_MS_PER_MESSAGE) / 1000);
    return `${format(size)} delayed messages of ${MESSAGE_BYTES} bytes, pending at once and due over ${spread} s`;
  },
  async run(subject, size, note) {
    await declare(subject);
    const emptyBytes = diskUse(subject.dataDir).bytes;
    const messages = new NumberedMessages(size);
    const leadMs = Math.ceil(LEAD.fixedMs + size * LEAD.msPerMessage);
    const timetable = new Timetable(size, Date.now() + leadMs, size * SPREAD_MS_PER_MESSAGE);

    (await measurePhase(subject, 'Publishing', size, () => publish(subject, messages, timetable))).forEach(note);
    for (const ending of ['SIGKILL', 'SIGTERM'] as const) (await restart(subject, ending)).forEach(note);
    if (Date.now() >= timetable.firstDueMs)
      throw new Error('Too slow: messages fell due before the restarts were over');

    const onMessage = (messageNumber: number): boolean => {
      timetable.record(messageNumber, Date.now());
      return timetable.missing === 0;
    };
    const receive = (): Promise<void> =>
      messages.consume(subject.life.url, QUEUE, onMessage, leadMs + PATIENCE_MS).catch((cause: unknown) => {
        throw new Error(`${timetable.missing} messages had yet to arrive`, { cause });
      });
    (await measurePhase(subject, 'Waiting and releasing', size, receive)).forEach(note);
    const { medianMs, maxMs } = timetable.lateness();
    note({ title: 'Median lateness, ms', value: medianMs });
    note({ title: 'Greatest lateness, ms', value: maxMs });
    note({ title: 'Messages delivered twice', value: timetable.repeats });
    const leftBytes = (await settledDiskUse(subject.dataDir)).bytes - emptyBytes;
    note({ title: 'Drained: left on disk, MB', value: leftBytes / MB, limit: MAX_BYTES_LEFT / MB });
  },
};

function declare({ life }: Subject): Promise<void> {
  return withChannel(life.url, async (channel) => {
    await channel.assertExchange(EXCHANGE, 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
    for (const queue of [QUEUE, PROBE_QUEUE]) {
      await channel.assertQueue(queue, { durable: true });
      await channel.bindQueue(queue, EXCHANGE, queue);
    }
  });
}

/** The broker starts a delay after it was sent, so no message may arrive before its time in the table. */
function publish({ life }: Subject, messages: NumberedMessages, timetable: Timetable): Promise<void> {
  return messages.publish(
    life.url,
    (body) => delayedPublishFrames(EXCHANGE, QUEUE, body),
    (messageNumber, frames, bodyStart) =>
      frames.writeInt32BE(timetable.dueMs(messageNumber) - Date.now(), bodyStart - DELAY_BEFORE_BODY),
  );
}

/** The exchange counts as back once a new message with the least delay has passed through it. */
async function restart(subject: Subject, ending: Ending): Promise<Finding[]> {
  await subject.restart(ending);
  const { url, pid, spawnedAtMs } = subject.life;
  const probe = new NumberedMessages(1);
  await probe.publish(
    url,
    (body) => delayedPublishFrames(EXCHANGE, PROBE_QUEUE, body),
    (_messageNumber, frames, bodyStart) => frames.writeInt32BE(1, bodyStart - DELAY_BEFORE_BODY),
  );
  await probe.consume(url, PROBE_QUEUE, () => true);
  return [
    { title: `After ${ending}: spawn to first release, ms`, value: Date.now() - spawnedAtMs, limit: MAX_RESTART_MS },
    memory(`After ${ending}: peak resident memory`, peakResidentBytes(pid)),
  ];
}
