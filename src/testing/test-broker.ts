import type { Endpoints } from '../startup/broker-run.ts';
import { call, type Link, testBrokerError } from './link.ts';
import { amqpSeeds, queueMessage, topicMessage, type WireQueueMessage, type WireTopicMessage } from './messages.ts';
import type { FaultSpec, TestBroker, TestFault, TestGroup, TestQueue, TestTopic } from './types.ts';

/** Runs a command that gives nothing back. */
async function tell(link: Link, command: string, given?: object): Promise<void> {
  await call(link, command, given);
}

function topicOn<Json>(link: Link, named: object): TestTopic<Json> {
  const read = async (command: string, given?: object): ReturnType<TestTopic<Json>['messages']> =>
    (await call<{ messages: WireTopicMessage[] }>(link, command, { ...given, ...named })).messages.map(
      topicMessage<Json>,
    );
  return {
    create: (options) => tell(link, 'topic/create', { ...options, ...named }),
    async seed(messages) {
      type Seeded = { positions: Awaited<ReturnType<TestTopic['seed']>> };
      return (await call<Seeded>(link, 'topic/seed', { ...named, messages })).positions;
    },
    messages: () => read('topic/messages'),
    waitForMessages: (count, options) => read('topic/wait-for-messages', { ...options, count }),
  };
}

function queueOn<Json>(link: Link, named: object): TestQueue<Json> {
  const read = async (command: string, given?: object): ReturnType<TestQueue<Json>['messages']> =>
    (await call<{ messages: WireQueueMessage[] }>(link, command, { ...given, ...named })).messages.map(
      queueMessage<Json>,
    );
  return {
    create: (options) => tell(link, 'queue/create', { ...options, ...named }),
    seed: (messages) => tell(link, 'queue/seed', { ...named, messages: amqpSeeds(messages) }),
    messages: () => read('queue/messages'),
    waitForMessages: (count, options) => read('queue/wait-for-messages', { ...options, count }),
    waitUntilDrained: (options) => tell(link, 'queue/wait-until-drained', { ...options, ...named }),
  };
}

function groupOn(link: Link, group: string): TestGroup {
  return {
    waitUntilFetching: (options) => tell(link, 'group/wait-until-fetching', { ...options, group }),
    waitUntilCaughtUp: (options) => tell(link, 'group/wait-until-caught-up', { ...options, group }),
    rebalance: () => tell(link, 'group/rebalance', { group }),
  };
}

async function faultOn(link: Link, spec: FaultSpec): Promise<TestFault> {
  const { id } = await call<{ id: number }>(link, 'fault/add', spec);
  const clear = (): Promise<void> => tell(link, 'fault/clear', { id });
  return {
    fired: async () => (await call<{ fired: number }>(link, 'fault/fired', { id })).fired,
    waitUntilFired: (times, options) => tell(link, 'fault/wait-until-fired', { ...options, id, times }),
    clear,
    [Symbol.asyncDispose]: clear,
  };
}

/** Takes over the link, and closes it if the broker does not answer. */
export async function testBrokerOn(opened: Link): Promise<TestBroker> {
  let closed: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    closed ??= opened.close();
    return closed;
  };
  const link: Link = {
    send: (command, body) =>
      closed ? Promise.reject(testBrokerError('stopped', 'the broker has been stopped')) : opened.send(command, body),
    close: stop,
  };
  const { endpoints, env } = await call<{ endpoints: Endpoints; env: TestBroker['env'] }>(link, 'info').catch(
    (error: unknown) => stop().then(() => Promise.reject(error)),
  );
  return {
    endpoints,
    env,
    clock: {
      now: async () => (await call<{ nowMs: number }>(link, 'clock/now')).nowMs,
      advance: (by) => tell(link, 'clock/advance', { by }),
    },
    topic: (topic, options) => topicOn(link, { ...options, topic }),
    queue: (queue, options) => queueOn(link, { ...options, queue }),
    exchange: (exchange, options) => ({
      seed: (messages) => tell(link, 'exchange/seed', { ...options, exchange, messages: amqpSeeds(messages) }),
    }),
    group: (group) => groupOn(link, group),
    fault: (spec) => faultOn(link, spec),
    reset: () => tell(link, 'reset'),
    crash: () => tell(link, 'crash'),
    restart: () => tell(link, 'restart'),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
