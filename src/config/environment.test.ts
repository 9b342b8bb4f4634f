import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { resolveStatusSettings } from '../cli/cluster/settings.ts';
import { resolveDirectories } from '../cli/data/settings.ts';
import { resolveServeSettings, SERVE_SETTINGS } from '../cli/serve/settings.ts';
import { unknownVariables } from './environment.ts';

const resolve = (environment, flags = {}) => resolveServeSettings(flags, undefined, environment);

t.test('variables win over the file, and flags over variables', async (t) => {
  const root = t.testdir();
  const HEADRACE_CONFIG = join(root, 'headrace.yaml');
  writeFileSync(HEADRACE_CONFIG, 'kafka-port: 1\namqp-port: 1\nhttp-port: 1\ndata-dir: data\n');
  const environment = { HEADRACE_CONFIG, HEADRACE_AMQP_PORT: '2', HEADRACE_HTTP_PORT: '2' };
  const expected = { kafkaPort: 1, amqpPort: 2, httpPort: 3, dataDir: join(root, 'data') };
  t.hasStrict(await resolve(environment, { httpPort: '3' }), expected);
  const inMemory = { ...environment, HEADRACE_IN_MEMORY: '1' };
  t.hasStrict(await resolve(inMemory), { inMemory: true, dataDir: undefined });
  t.hasStrict(await resolve(inMemory, { dataDir: 'there' }), { inMemory: false, dataDir: 'there' });
  await t.rejects(resolve({ ...inMemory, HEADRACE_DATA_DIR: 'x' }), /variables set both --in-memory and --data-dir/);
});

t.test('values take units and lists, and a bad one is named', async (t) => {
  const settings = await resolve({
    HEADRACE_MEMORY_BUDGET: '512Mi',
    HEADRACE_RETENTION: '12H\r',
    HEADRACE_DATA_DIR: 'data\r',
    HEADRACE_AMQP_VIRTUAL_HOSTS: 'a b, c',
    HEADRACE_AUTO_CREATE_TOPICS: '0',
    HEADRACE_ADMIN_PASSWORD: ' a,b ',
    HEADRACE_HOST: '',
  });
  t.hasStrict(settings, { memoryBudget: 2 ** 29, retention: 43_200_000, dataDir: 'data', autoCreateTopics: false });
  t.hasStrict(settings, { amqpVirtualHosts: ['a b', 'c'], adminPassword: ' a,b ', host: '127.0.0.1' });
  await t.rejects(resolve({ HEADRACE_KAFKA_PORT: 'x' }), /^HEADRACE_KAFKA_PORT must be a whole number/);
});

t.test("the variables that Kubernetes makes of a Service's name change nothing and raise no warning", async (t) => {
  const linksOf = (service) => ({
    [`${service}_SERVICE_HOST`]: '10.0.0.11',
    [`${service}_SERVICE_PORT`]: '9092',
    [`${service}_SERVICE_PORT_KAFKA`]: '9092',
    [`${service}_PORT`]: 'tcp://10.0.0.11:9092',
    [`${service}_PORT_9092_TCP`]: 'tcp://10.0.0.11:9092',
    [`${service}_PORT_9092_TCP_PROTO`]: 'tcp',
    [`${service}_PORT_9092_TCP_PORT`]: '9092',
    [`${service}_PORT_9092_TCP_ADDR`]: '10.0.0.11',
  });
  const services = ['', '_KAFKA', '_AMQP', '_HTTP', '_NATIVE', '_PEER', '_ZOOKEEPER'];
  const environment = Object.assign({}, ...services.map((name) => linksOf(`HEADRACE${name}`)));
  t.strictSame(await resolve(environment), await resolve({}));
  t.strictSame(unknownVariables(SERVE_SETTINGS, environment), []);
});

t.test('an unknown variable gets a warning with the nearest name, and without its value', async (t) => {
  const environment = { HEADRACE_ADMIN_PASWORD: 'secret', HEADRACE_URL: 'http://x', HEADRACE_DATADIR: 'x', OTHER: 'x' };
  t.strictSame(unknownVariables(SERVE_SETTINGS, environment), [
    'HEADRACE_ADMIN_PASWORD is not a setting, and is ignored; the nearest is HEADRACE_ADMIN_PASSWORD',
    'HEADRACE_DATADIR is not a setting, and is ignored; the nearest is HEADRACE_DATA_DIR',
  ]);
});

t.test("the commands that run beside a broker find its data by the broker's variables", async (t) => {
  const environment = { HEADRACE_DATA_DIR: '/data', HEADRACE_JOURNAL_DIR: '/journal' };
  t.strictSame(await resolveDirectories({}, environment), { dataDirectory: '/data', journalDirectory: '/journal' });
  t.hasStrict(await resolveDirectories({ dataDir: 'copy' }, { HEADRACE_IN_MEMORY: 'true' }), { dataDirectory: 'copy' });
  await t.rejects(resolveDirectories({}, { HEADRACE_ZOOKEEPER: 'zk:2181' }), /is for a single node/);
  t.hasStrict(await resolveStatusSettings({}, { HEADRACE_ZOOKEEPER: 'zk:2181' }), { zookeeper: 'zk:2181' });
});
