import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { type HeadraceProcess, spawnHeadrace } from '../../compat-tests/support/headrace-process.ts';
import * as clientSource from '../../src/client/index.ts';
import * as librarySource from '../../src/index.ts';
import { bundle } from './bundle.js';

/** Each costs a start 5 to 30 ms. Any other package has to load on first use. lmdb loads msgpackr. */
const PACKAGES_OF_A_START = [
  '@node-rs/crc32',
  'binary-parser',
  'commander',
  'fs-native-extensions',
  'lmdb',
  'msgpackr',
  'pino',
];
const LAZY_MODULES =
  /^src\/(admin\/(routes|schemas)|client|console|migrate|testing|network\/tls)\/|\/test-profile\/|^broker\/cluster\/|\/(zookeeper|bookkeeper)\/|management\/(api\.ts|resources\/)|compression\/(gzip|lz4|snappy|zstd)\.ts/;

/** Runs the command, and notes every script that V8 is given. */
const WATCHED_COMMAND = `
import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector';
import { createRequire } from 'node:module';

const files = [];
const session = new Session();
session.connect();
session.on('Debugger.scriptParsed', ({ params }) => files.push(params.url));
session.post('Debugger.enable');
process.on('exit', () => writeFileSync(new URL('loaded.json', import.meta.url), JSON.stringify([files, Object.keys(createRequire(import.meta.url).cache)])));
await import('./dist/src/cli/main.js');
`;

const MANIFEST = fileURLToPath(new URL('../../package.json', import.meta.url));
const root = t.testdir({ 'watched.js': WATCHED_COMMAND });
// With the manifest beside it, `headrace` means this build.
copyFileSync(MANIFEST, join(root, 'package.json'));
const chunks = await bundle(join(root, 'dist'));

const entry = join(root, 'dist/src/cli/main.js');
const built = (path: string) => import(pathToFileURL(join(root, 'dist', path)).href);

async function sendFirstMessages({ endpoints }: HeadraceProcess): Promise<void> {
  const kafka = new Kafka({ brokers: [endpoints.kafka], logLevel: logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic: 'first', messages: [{ value: 'hello' }] });
  await producer.disconnect();

  const connection = await amqp.connect(endpoints.amqp);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('first');
  channel.sendToQueue('first', Buffer.from('hello'), { persistent: true });
  await channel.waitForConfirms();
  await connection.close();
}

t.test('a start and its first messages load nothing heavy', async (t) => {
  const broker = await spawnHeadrace({ entry: join(root, 'watched.js'), dataDir: join(root, 'watched-data') });
  await sendFirstMessages(broker).finally(() => broker.stop());

  const [files, required]: string[][] = JSON.parse(readFileSync(join(root, 'loaded.json'), 'utf8'));
  const modules = chunks.flatMap((chunk) => (required.some((path) => path.endsWith(chunk.name)) ? chunk.modules : []));
  const dependencies = Object.keys(JSON.parse(readFileSync(MANIFEST, 'utf8')).dependencies);
  const packages = dependencies.filter((name) => files.some((url) => url.includes(`/node_modules/${name}/`)));
  t.ok(packages.includes('lmdb') && modules.includes('src/startup/open-core.ts'), 'what loads is seen');
  t.same(
    packages.filter((name) => !PACKAGES_OF_A_START.includes(name)),
    [],
  );
  t.same(
    modules.filter((name) => LAZY_MODULES.test(name)),
    [],
  );
  const unpacked = chunks.filter(({ name }) => files.some((url) => url.endsWith(name)));
  t.same(
    unpacked.flatMap((chunk) => chunk.entry ?? chunk.modules),
    [],
    'if not, add the entries to start-pack.js',
  );
});

t.test('the entries export what their sources do, under the same names', async (t) => {
  const namesOf = (exports: object) =>
    Object.entries(exports).map(([key, value]) => [key, typeof value === 'function' ? value.name : typeof value]);
  t.same(namesOf(await built('src/index.js')), namesOf(librarySource));
  t.same(namesOf(await built('src/client/index.js')), namesOf(clientSource));
});

t.test('a plug-in shares its classes with the command that loads it', async (t) => {
  const example = fileURLToPath(new URL('../../examples/line-protocol', import.meta.url));
  copyFileSync(join(example, 'line-protocol.js'), join(root, 'line-protocol.js'));
  const config = join(root, 'headrace.json');
  writeFileSync(config, JSON.stringify({ protocols: [{ module: './line-protocol.js' }] }));
  const broker = await spawnHeadrace({ entry, dataDir: join(root, 'plugin-data'), args: ['--config', config] });
  t.teardown(() => broker.stop());
  // An HttpError of another class would be answered with 500.
  const response = await fetch(`${broker.endpoints.http}/lines/0`);
  t.same(await response.json(), { error: 'not_found', reason: 'there is no record at that offset' });
});

t.test('what loads on first use is found', async (t) => {
  const { startBroker }: typeof librarySource = await built('src/index.js');
  const { Client, codecs }: typeof clientSource = await built('src/client/index.js');
  await using broker = await startBroker({ host: 'localhost' });
  const overview = await fetch(`${broker.endpoints.http}/api/overview`, {
    headers: { authorization: `Basic ${btoa('guest:guest')}` },
  });
  t.match(await overview.json(), { object_totals: { queues: 0 } });

  const client = new Client(broker.endpoints.native);
  try {
    const options = { topic: 'codecs', codec: codecs.text };
    const consumer = await client.subscribe({ ...options, subscription: 'codecs' });
    for (const compression of ['lz4', 'zlib', 'zstd', 'snappy'] as const) {
      const value = compression.repeat(100);
      await (await client.createProducer({ ...options, compression })).send(value);
      t.equal((await consumer.receive({ timeoutMs: 30_000 }))?.value, value);
    }
  } finally {
    await client.close();
  }
});
