import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { ledgerStoreContract } from '../../storage/ledger/test-support/ledger-store-contract.ts';
import { holdsExactly, interleave, newLedger } from '../../storage/ledger/test-support/ledgers.ts';
import { LEDGERS_ROOT } from '../peers/bookkeeper.ts';
import { bookKeeperCommand, installBookKeeper } from '../peers/bookkeeper-jars.ts';
import { runProgram } from '../support/programs.ts';
import { DEFAULT_QUORUMS, LedgerStores } from './test-support/ledger-stores.ts';
import { openClusterStorage } from './test-support/storage.ts';

const RECOVER_LEDGER = fileURLToPath(new URL('test-support/RecoverLedger.java', import.meta.url));

t.setTimeout(300_000);
const storage = await openClusterStorage();
const stores = await LedgerStores.connect(storage.zookeeper);
t.teardown(async () => {
  await stores.zookeeper.close();
  await storage.stop();
});

t.test('with every entry on every bookie', async (t) => ledgerStoreContract(t, (t) => stores.open(t)));

t.test('with entries striped over the bookies', async (t) => {
  ledgerStoreContract(t, (t) => stores.open(t, { ...DEFAULT_QUORUMS, writeQuorum: 2 }));
});

t.test("BookKeeper's shell reads a ledger and its metadata", { timeout: 120_000 }, async (t) => {
  const ledger = await newLedger(await stores.open(t));
  await interleave([ledger], 3, 40);
  await ledger.writer.close();
  const ledgerId = ['-ledgerid', String(ledger.id)];
  const [metadata, entries] = await Promise.all([
    storage.shell(['ledgermetadata', ...ledgerId]),
    storage.shell(['readledger', ...ledgerId, '-msg']),
  ]);
  const application = `application=base64:${Buffer.from('headrace').toString('base64')}`;
  const quorums = 'ensembleSize=3, writeQuorumSize=3, ackQuorumSize=2';
  for (const fact of [quorums, 'state=CLOSED, length=120, lastEntryId=2', 'digestType=CRC32C', application]) {
    t.match(metadata, fact);
  }
  for (const [entryId, entry] of ledger.entries.entries()) {
    // What the shell calls the size is the ledger's length up to that entry.
    t.match(entries, `Lid=${ledger.id}, Eid=${entryId}, EntrySize=${40 * (entryId + 1)} ---------\n${entry}\n`);
  }
});

t.test("BookKeeper's own client fences a writer, and finds every entry", { timeout: 120_000 }, async (t) => {
  await installBookKeeper();
  const store = await stores.open(t);
  const ledger = await newLedger(store);
  await Promise.all([0, 1, 100, 50_000, store.maxEntryBytes, 7].map((bytes) => ledger.append(bytes)));
  const uri = `zk+hierarchical://${storage.zookeeper}${LEDGERS_ROOT}`;
  const { stdout } = await runProgram(bookKeeperCommand(RECOVER_LEDGER, [uri, String(ledger.id)]));
  const whole = Buffer.concat(ledger.entries);
  t.equal(stdout.trim(), `6 ${whole.length} ${createHash('sha256').update(whole).digest('hex')}`);
  await t.rejects(ledger.writer.append([Buffer.from('late')], 'fsync'), { code: 'FENCED' });
  t.ok(await holdsExactly(store, [ledger]));
});
