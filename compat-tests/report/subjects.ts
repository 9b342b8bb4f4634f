import amqplib from 'amqplib';
import kafkajs from 'kafkajs';
import { ManagementClient, path } from '../amqp/test-support/management-client.ts';
import { uniqueName } from '../support/target.ts';

/** A broker under test, for one folder of tests. */
export interface Subject {
  readonly folder: 'kafka' | 'amqp';
  /** With no password in it. */
  readonly title: string;
  readonly environment: NodeJS.ProcessEnv;
  release?(): Promise<unknown>;
}

const TIMEOUT_MS = 10_000;
const NO_BROKER_NAMED = { KAFKA_BROKERS: undefined, AMQP_URL: undefined, COMPAT_TARGET: undefined };

/** Each test file then starts one for itself. */
export const OWN_BROKER: readonly Subject[] = (['kafka', 'amqp'] as const).map((folder) => ({
  folder,
  title: 'Headrace',
  environment: NO_BROKER_NAMED,
}));

/** Headrace is held to its documented differences, and any other broker to what Kafka or RabbitMQ does. */
const targetOf = (isHeadrace: boolean): string | undefined => (isHeadrace ? undefined : 'reference');

export async function kafkaSubject(address: string): Promise<Subject> {
  const options = { connectionTimeout: TIMEOUT_MS, logLevel: kafkajs.logLevel.NOTHING, retry: { retries: 0 } };
  const admin = new kafkajs.Kafka({ brokers: address.split(','), ...options }).admin();
  try {
    const { brokers } = await admin.describeCluster();
    const broker = { type: kafkajs.ConfigResourceTypes.BROKER, name: String(brokers[0]?.nodeId) };
    const described = await admin
      .describeConfigs({ resources: [broker], includeSynonyms: false })
      .catch(() => undefined);
    const isHeadrace = described?.resources[0]?.configEntries.some(
      ({ configName }) => configName === 'headrace.version',
    );
    const KAFKA_BROKERS = brokers.map(({ host, port }) => `${host}:${port}`).join(',');
    const environment = { KAFKA_BROKERS, COMPAT_TARGET: targetOf(isHeadrace === true) };
    return { folder: 'kafka', title: `${isHeadrace ? 'Headrace' : 'Kafka'} at ${address}`, environment };
  } finally {
    await admin.disconnect();
  }
}

export async function amqpSubject(address: string, managementUrl: string | undefined): Promise<Subject> {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.protocol !== 'amqp:' || !['', '/', '/%2F'].includes(url.pathname.toUpperCase())) {
    throw new Error('the tests need a plain amqp:// port, and use the virtual host /');
  }
  url.port ||= '5672';
  const connection = await amqplib.connect(url.href, { timeout: TIMEOUT_MS });
  const { product, information = '' } = connection.connection.serverProperties;
  await connection.close();
  const isHeadrace = information.includes('Headrace');
  const title = `${isHeadrace ? 'Headrace' : product} at amqp://${url.host}`;
  const AMQP_MANAGEMENT_URL = managementUrl?.replace(/(\/api)?\/*$/, '');
  const AMQP_OTHER_VHOST = managementUrl && uniqueName('compat');
  const environment = {
    AMQP_URL: url.href,
    AMQP_MANAGEMENT_URL,
    AMQP_OTHER_VHOST,
    COMPAT_TARGET: targetOf(isHeadrace),
  };
  if (!AMQP_MANAGEMENT_URL || !AMQP_OTHER_VHOST) return { folder: 'amqp', title, environment };

  const [user, password] = [url.username, url.password].map((part) => decodeURIComponent(part) || 'guest');
  const api = new ManagementClient(AMQP_MANAGEMENT_URL, user, password);
  const route = path`/vhosts/${AMQP_OTHER_VHOST}`;
  await api.put(route).catch((error: Error) => {
    throw new Error(`--management does not lead to its management API: ${error.message}`);
  });
  return { folder: 'amqp', title, environment, release: () => api.request('DELETE', route) };
}
