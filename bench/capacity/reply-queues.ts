import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { ConfirmChannel, ConsumeMessage, Options } from 'amqplib';
import { ArrivalError } from '../load/arrivals.ts';
import { range } from '../load/bytes.ts';
import { CensusTaker, growth, PROBE_FLAGS } from './census.ts';
import { format, isMissed, type Scenario, withChannel } from './scenario.ts';

const CONNECTIONS_AT_ONCE = 50;
const QUEUES_PER_CONNECTION = 10;
const EXPIRES_MS = 2000;
const REPLY_TIMEOUT_MS = 30_000;
const MIN_FORGOTTEN = 1000;

type Kind = () => [name: string, options: Options.AssertQueue];

/** Each goes in its own way: with its connection, with its consumer, or after a time without one. */
const SHORT_LIVED: Kind[] = [
  () => ['', { exclusive: true, durable: false }],
  () => [`reply-${randomUUID()}`, { autoDelete: true, durable: false }],
  () => [`reply-${randomUUID()}`, { durable: true, expires: EXPIRES_MS }],
];
const FORGOTTEN: Kind[] = [() => [`reply-${randomUUID()}`, { durable: true }]];

export const replyQueues: Scenario = {
  name: 'reply-queues',
  fullSize: 10_000,
  title: (size) => `${format(size)} short-lived reply queues in each round`,
  nodeFlags: PROBE_FLAGS,
  async run(subject, size, note) {
    const taker = new CensusTaker(subject);
    const round = async (count: number, kinds: Kind[]): ReturnType<CensusTaker['take']> => {
      await useQueues(subject.life.url, count, kinds);
      await delay(EXPIRES_MS);
      return taker.take();
    };
    const atStart = await taker.take();
    const warm = await round(size, SHORT_LIVED);
    for (const { title, value } of growth('Warm-up', atStart, warm)) note({ title, value });
    const first = await round(size, SHORT_LIVED);
    growth('After one more round', warm, first).forEach(note);
    const second = await round(size, SHORT_LIVED);
    growth('After two more rounds', warm, second).forEach(note);

    // A check that cannot see queues which are really there would show nothing by passing.
    const forgotten = Math.max(MIN_FORGOTTEN, Math.ceil(size / 10));
    const control = growth(`Control, ${format(forgotten)} queues kept`, second, await round(forgotten, FORGOTTEN));
    for (const { title, value } of control) note({ title, value });
    const seen = control.filter(isMissed).map(({ title }) => title);
    for (const measure of ['metadata keys', 'heap']) {
      if (!seen.some((title) => title.includes(measure))) throw new Error(`The check of ${measure} missed the control`);
    }
  },
};

async function useQueues(url: string, count: number, kinds: Kind[]): Promise<void> {
  let next = 0;
  const client = async (channel: ConfirmChannel): Promise<void> => {
    for (let used = 0; used < QUEUES_PER_CONNECTION && next < count; used++) {
      await receiveReply(channel, kinds[next++ % kinds.length] as Kind);
    }
  };
  await Promise.all(
    range(CONNECTIONS_AT_ONCE).map(async () => {
      while (next < count) await withChannel(url, client);
    }),
  );
}

async function receiveReply(channel: ConfirmChannel, kind: Kind): Promise<void> {
  const { queue } = await channel.assertQueue(...kind());
  const correlationId = randomUUID();
  let timer: NodeJS.Timeout | undefined;
  const reply = await new Promise<ConsumeMessage | null>((resolve, reject) => {
    timer = setTimeout(resolve, REPLY_TIMEOUT_MS, null);
    channel
      .consume(queue, resolve)
      .then(() => channel.sendToQueue(queue, Buffer.alloc(100), { correlationId, persistent: true }))
      .catch(reject);
  }).finally(() => clearTimeout(timer));
  if (reply?.properties.correlationId !== correlationId) throw new ArrivalError(`${queue} did not get its reply`);
  channel.ack(reply);
  await channel.cancel(reply.fields.consumerTag);
}
