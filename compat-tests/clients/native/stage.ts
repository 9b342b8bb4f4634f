// What Pulsar's clients cannot arrange for themselves. PARTITIONED_URL is a second broker, whose new topics have three
// partitions and which holds the topics of kafka-topics.ts. STAGE_URL takes POST /ACTION/NAME and answers in plain text.
import { once } from 'node:events';
import { mkdtemp } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { Extras } from '../client.ts';
import { type Deployment, startDeployment } from './deployment.ts';
import { readWithKafka, writeKafkaTopics } from './kafka-topics.ts';

const COMMON_ARGS = ['--kafka-initial-rebalance-delay', '0', '--log-level', 'warn'];
const SECOND_ARGS = [
  '--default-partitions',
  '3',
  '--native-key-split',
  'ranges',
  '--retention-check-interval',
  '100ms',
];

export async function startStage(scratchDir: string, entry: string | undefined): Promise<Extras> {
  const root = await mkdtemp(join(scratchDir, 'stage-'));
  const brokers = new Map<string, Deployment>();
  const start = async (name: string, args: string[]): Promise<Deployment> => {
    const earlier = brokers.get(name)?.endpoints.native;
    const nativePort = earlier ? new URL(earlier).port : '0';
    const broker = await startDeployment(
      { dataDir: join(root, name), entry, args: [...COMMON_ARGS, ...args] },
      nativePort,
    );
    brokers.set(name, broker);
    return broker;
  };
  const second = (await start('second', SECOND_ARGS)).endpoints;

  const actions = new Map<string, (name: string) => Promise<unknown>>([
    ['start', async (name) => (await start(name, ['--native-deduplication'])).endpoints.native],
    ['stop', async (name) => (await brokers.get(name)?.stop())?.code],
    ['kill', async (name) => (await brokers.get(name)?.kill())?.signal],
    ['read-with-kafka', (topic) => readWithKafka(second.kafka, topic)],
  ]);
  const server = createServer((request, response) => {
    const [, action = '', name = ''] = /^\/([\w-]+)\/([\w-]+)$/.exec(request.url ?? '') ?? [];
    (actions.get(action)?.(name) ?? Promise.reject(new Error('no such action'))).then(
      (answer) => response.end(String(answer)),
      (error: unknown) => response.writeHead(500).end(String(error)),
    );
  });
  const stop = (): Promise<unknown> => {
    server.close().closeAllConnections();
    return Promise.all(Array.from(brokers.values(), (broker) => broker.stop()));
  };
  try {
    await writeKafkaTopics(second.kafka);
    await once(server.listen(0, '127.0.0.1'), 'listening');
  } catch (error) {
    await stop();
    throw error;
  }
  const { port } = server.address() as AddressInfo;
  return { environment: { PARTITIONED_URL: second.native, STAGE_URL: `http://127.0.0.1:${port}` }, stop };
}
