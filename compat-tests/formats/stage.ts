import amqplib, { type ConfirmChannel } from 'amqplib';
import { KafkaSession } from '../../protocols/kafka/test-support/kafka-fixture.ts';
import { Client } from '../../src/client/index.ts';
import { type BrokerOptions, type Endpoints, startBroker } from '../../src/index.ts';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { KafkaFixture } from '../kafka/test-support/fixture.ts';

/** Every fixture is written, and opened, on this day. So nothing in it ages, whatever the date is. */
export const FIXTURE_TIME_MS = Date.UTC(2024, 0, 1);
export const HOUR_MS = 3_600_000;
export const ADMIN = { username: 'keeper', password: 'fixture-keeper' };
export const USER = { username: 'ann', password: 'fixture-ann' };
/** Large enough together to be moved from the journal when the broker stops. */
export const BULK = { large: { count: 3, bytes: 400_000 }, small: { count: 280, bytes: 4000 } };

/** What the broker chose while a fixture was written. */
export interface FixtureFacts {
  versions: string[];
  token: string;
  idempotent: { producerId: string; producerEpoch: number };
  open: { producerId: number; producerEpoch: number };
  memberId: string;
}

/** Returns the way to set it right again. */
export function setDate(nowMs: number): () => void {
  const { now } = Date;
  const shiftMs = nowMs - now();
  Date.now = () => now() + shiftMs;
  return () => {
    Date.now = now;
  };
}

export interface Stage {
  readonly endpoints: Endpoints;
  /** What is given to it ends with `close`. */
  readonly scope: { teardown(step: () => unknown): void };
  readonly kafka: KafkaFixture;
  /** For the requests that kafkajs does not have. */
  readonly session: KafkaSession;
  readonly api: ManagementClient;
  readonly native: Client;
  channel(virtualHost?: string, login?: typeof ADMIN): Promise<ConfirmChannel>;
  close(): Promise<void>;
}

/** A broker on `dataDir`, with a client of each kind. */
export async function openStage(dataDir: string, options: BrokerOptions = {}): Promise<Stage> {
  const broker = await startBroker({
    dataDir,
    logLevel: 'error',
    kafkaInitialRebalanceDelay: 0,
    nativeDeduplication: true,
    ...options,
  });
  const { endpoints } = broker;
  const steps: (() => unknown)[] = [() => broker.stop()];
  const [session, native] = [await KafkaSession.connect(endpoints.kafka), new Client(endpoints.native)];
  steps.push(
    () => session.client.close(),
    () => native.close(),
  );
  return {
    ...{ endpoints, session, native },
    scope: { teardown: (step) => void steps.push(step) },
    kafka: new KafkaFixture(endpoints.kafka),
    api: new ManagementClient(endpoints.http, ADMIN.username, ADMIN.password),
    async channel(vhost = '/', login = ADMIN) {
      const port = Number(new URL(endpoints.amqp).port);
      const connection = await amqplib.connect({ hostname: '127.0.0.1', port, vhost, ...login }, { noDelay: true });
      steps.push(() => connection.close());
      return (await connection.createConfirmChannel()).on('error', () => {});
    },
    async close() {
      for (const step of steps.splice(0).reverse()) await step();
    },
  };
}
