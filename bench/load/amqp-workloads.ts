import { randomBytes, randomUUID } from 'node:crypto';
import { type ConfirmChannel, connect } from 'amqplib';
import { type Run, type Sample, shareOf, type Workload } from '../workload.ts';
import { type ClientPair, type ConnectPair, connectEnds, rawConsumer, rawPublisher } from './amqp-clients.ts';
import { Flow } from './amqp-flow.ts';
import { ArrivalError } from './arrivals.ts';
import { range } from './bytes.ts';

const MAX_CLIENT_PAIRS = 4;

export interface AmqpShape {
  messageBytes: number;
  queues: number;
}

/** Persistent messages from publishers with confirms to consumers with acks. A message counts once it has had both. */
export function amqpFlow({ messageBytes, queues: queueCount }: AmqpShape, connectPair: ConnectPair): Workload {
  return (run) =>
    withQueues(run, queueCount, async (queues, channel) => {
      const pairCount = Math.min(MAX_CLIENT_PAIRS, queueCount);
      const shares = range(pairCount).map((pair) => queues.filter((_, index) => index % pairCount === pair));
      const pairs = await Promise.all(
        shares.map(async (share) => {
          const flow = new Flow(share.length, messageBytes);
          return { flow, clients: await connectPair(run.endpoint, share, flow) };
        }),
      );
      const sample = await measureFlows(run, pairs);
      await expectEmpty(queues, channel);
      return sample;
    });
}

/** One publisher, a fanout exchange, and a consumer connection for each queue. A message counts once, with all its copies. */
export function amqpFanOut({ messageBytes, queues: queueCount }: AmqpShape): Workload {
  return (run) =>
    withQueues(run, queueCount, async (queues, channel) => {
      const { exchange } = await channel.assertExchange(`${queues[0]}-fanout`, 'fanout', { durable: true });
      for (const queue of queues) await channel.bindQueue(queue, exchange, '');
      const flow = new Flow(1, messageBytes, { copies: queueCount });
      const consumers = queues.map((queue, copy) => rawConsumer(run.endpoint, [queue], flow, copy));
      const clients = await connectEnds(flow, rawPublisher(run.endpoint, [''], flow, exchange), consumers);
      // A broker may store every copy.
      const limits = shareOf(run.limits, queueCount);
      const sample = await measureFlows({ ...run, limits }, [{ flow, clients }]);
      await expectEmpty(queues, channel);
      await channel.deleteExchange(exchange);
      return sample;
    });
}

/** Runs the flows side by side, closes their clients and checks what arrived. */
export async function measureFlows(run: Run, pairs: { flow: Flow; clients: ClientPair }[]): Promise<Sample> {
  const sample = await run.measure(async () => {
    for (const { flow } of pairs) flow.start(shareOf(run.limits, pairs.length));
    await Promise.all(pairs.map(({ flow, clients }) => clients.run().catch((cause) => explain(flow, cause))));
    return { messages: pairs.reduce((sum, { flow }) => sum + flow.published, 0) };
  });
  await Promise.all(pairs.map(({ clients }) => clients.close()));
  for (const { flow } of pairs) flow.verify();
  return sample;
}

function explain(flow: Flow, cause: unknown): never {
  throw new Error(`The flow stopped with ${flow.progress}`, { cause });
}

/** With the consumers gone, a message whose ack was dropped is back in its queue. */
export async function expectEmpty(queues: string[], channel: ConfirmChannel): Promise<void> {
  for (const queue of queues) {
    const { messageCount } = await channel.checkQueue(queue);
    if (messageCount > 0) throw new ArrivalError(`${messageCount} acknowledged messages are still in ${queue}`);
  }
}

/** Runs `use` on new durable queues. After a failure they stay, since the broker is about to be thrown away. */
export async function withQueues<T>(
  { endpoint, declaration }: Pick<Run, 'endpoint' | 'declaration'>,
  count: number,
  use: (queues: string[], channel: ConfirmChannel) => Promise<T>,
): Promise<T> {
  const prefix = `bench-${randomUUID().slice(0, 8)}`;
  const queues = range(count).map((index) => `${prefix}-${String(index).padStart(String(count).length, '0')}`);
  // An error also rejects the call under way or the next one, which is where it is reported.
  const ignore = (): void => {};
  const connection = (await connect(endpoint, { noDelay: true })).on('error', ignore);
  const channel = (await connection.createConfirmChannel()).on('error', ignore);
  for (const queue of queues)
    await channel.assertQueue(queue, { durable: true, arguments: declaration.queueArguments });
  const result = await use(queues, channel);
  for (const queue of queues) await channel.deleteQueue(queue);
  await connection.close();
  return result;
}

/** Declares a queue, publishes one persistent message, and returns the time of its confirm. */
export function firstAmqpAcknowledgementMs(endpoint: string, messageBytes: number): Promise<number> {
  return withQueues({ endpoint, declaration: {} }, 1, async (queues, channel) => {
    for (const queue of queues) channel.sendToQueue(queue, randomBytes(messageBytes), { persistent: true });
    await channel.waitForConfirms();
    return Date.now();
  });
}
