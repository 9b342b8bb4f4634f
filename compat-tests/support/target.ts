import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const IN_PROCESS_OTHER_VHOST = 'other';

/** Why a test cannot run against a broker that the environment names. */
export const NEEDS_MANAGEMENT = 'With AMQP_URL set, AMQP_MANAGEMENT_URL must name its management port';
export const NEEDS_OTHER_VHOST = 'With AMQP_URL set, AMQP_OTHER_VHOST must name a second virtual host';

export interface Target {
  /** For Kafka, every broker's, with commas between them. */
  endpoint: string;
  /** Where the management API is served. A broker that the environment names has it only with `AMQP_MANAGEMENT_URL`. */
  managementUrl: string | undefined;
  stop(): Promise<void>;
}

/** The broker that a test file talks to: the one that the environment names, or else Headrace in this process. */
export async function openTarget(protocol: 'kafka' | 'amqp'): Promise<Target> {
  const endpoint = protocol === 'kafka' ? process.env.KAFKA_BROKERS : process.env.AMQP_URL;
  if (endpoint) return { endpoint, managementUrl: process.env.AMQP_MANAGEMENT_URL, stop: async () => {} };

  const { startBroker } = await import('../../src/index.ts');
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-compat-'));
  const amqpVirtualHosts = [IN_PROCESS_OTHER_VHOST];
  const broker = await startBroker({ dataDir, kafkaInitialRebalanceDelay: 0, amqpVirtualHosts, logLevel: 'silent' });
  return {
    endpoint: broker.endpoints[protocol],
    managementUrl: broker.endpoints.http,
    async stop() {
      await broker.stop();
      await rm(dataDir, { recursive: true });
    },
  };
}

/**
 * The only way in which a test may tell the brokers apart. It is for behaviour that the docs list as different on
 * purpose, and it takes what each broker must do, so that neither side goes unchecked.
 * `COMPAT_TARGET=reference` says that the endpoints are the real Kafka's and RabbitMQ's.
 */
export function documentedDifference<T>(expected: { headrace: T; reference: T }): T {
  return process.env.COMPAT_TARGET === 'reference' ? expected.reference : expected.headrace;
}

/** A name that no other test or run uses, so that many can share one broker. */
export function uniqueName(label: string): string {
  return `${label}-${randomBytes(6).toString('hex')}`;
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}
