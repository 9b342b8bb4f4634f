import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fillTopic, readBack } from '../../bench/cluster/kafka-backlog.ts';
import { createTopic, leadersOf } from '../../bench/cluster/kafka-leaders.ts';
import { startBookKeeper } from '../peers/bookkeeper.ts';
import { eventually } from '../support/eventually.ts';
import { startBrokers } from './test-support/brokers.ts';
import { Inspector } from './test-support/inspector.ts';

const PARTITIONS = 16;
/** Less than a journal file holds, so that none is deleted during the test. */
const BACKLOG_BYTES = 32 * 1024 * 1024;

/** Whatever a bookie stores goes through its journal before it is acknowledged. */
function journalBytes({ home }) {
  const directory = join(home, 'journal', 'current');
  return readdirSync(directory).reduce((sum, name) => sum + statSync(join(directory, name)).size, 0);
}

const storage = await startBookKeeper({ bookies: 3 });
const zookeeper = storage.zooKeeper.address;
const brokers = await startBrokers(1, { zookeeper });
const inspector = await Inspector.open(zookeeper, brokers.root);
t.teardown(async () => {
  await Promise.all([inspector.close(), brokers.kill()]);
  await storage.destroy();
});
const bootstrap = [brokers.running[0].endpoints.kafka];
const storedBytes = () => storage.bookies.reduce((sum, bookie) => sum + journalBytes(bookie), 0);

await t.test('a new broker takes partitions, and no data is copied', async (t) => {
  const empty = storedBytes();
  await createTopic(bootstrap, { topic: 'backlog', numPartitions: PARTITIONS });
  const receipts = await fillTopic('backlog', await leadersOf(bootstrap, 'backlog'), BACKLOG_BYTES);
  const [filled, ledgers] = [storedBytes(), await inspector.ledgersByLog()];
  t.ok(filled - empty > 2 * BACKLOG_BYTES, 'the journals show the backlog');
  t.ok(ledgers.size >= PARTITIONS, 'ZooKeeper shows its logs');

  const { kafka: newcomer } = (await brokers.add()).endpoints;
  const leaders = await eventually(async () => {
    const found = await leadersOf(bootstrap, 'backlog');
    return found.includes(newcomer) && found;
  }, 'the new broker to lead a partition');
  await t.resolves(readBack('backlog', leaders, receipts), 'every record is read from its leader');

  const now = await inspector.ledgersByLog();
  t.strictSame(new Map([...ledgers.keys()].map((log) => [log, now.get(log)])), ledgers, 'from the same ledgers');
  const movedBytes = (BACKLOG_BYTES * leaders.filter((leader) => leader === newcomer).length) / PARTITIONS;
  t.ok(storedBytes() - filled < movedBytes, 'the bookies together grew by less than one copy of what moved');
});

await t.test('a new bookie takes writes, and no data is copied', async (t) => {
  const bookie = await storage.addBookie();
  const empty = journalBytes(bookie);
  const newBytes = BACKLOG_BYTES / 4;
  await createTopic(bootstrap, { topic: 'later', numPartitions: PARTITIONS });
  await fillTopic('later', await leadersOf(bootstrap, 'later'), newBytes);
  const grown = journalBytes(bookie) - empty;
  t.ok(grown > newBytes / 4, `it holds a share of the new records: ${grown} bytes`);
  t.ok(grown < newBytes * 1.5, 'and nothing else');
});
