// One cluster goes through these tests in order: it starts with three bookies, gains one and loses one.
import t from 'tap';
import { describeBookies } from '../../storage/ledger/bookkeeper/describe-bookies.ts';
import { LedgerState } from '../../storage/ledger/bookkeeper/metadata/ledger-metadata.ts';
import { holdsExactly, newLedger, type TestLedger } from '../../storage/ledger/test-support/ledgers.ts';
import type { Bookie } from '../peers/bookie.ts';
import { LEDGERS_ROOT, startBookKeeper } from '../peers/bookkeeper.ts';
import { eventually } from '../support/eventually.ts';
import { LedgerStores } from './test-support/ledger-stores.ts';

const SLOW = { timeout: 180_000 };
const PATIENT = { timeoutMs: 120_000, intervalMs: 200 };

t.setTimeout(600_000);
const peer = await startBookKeeper({ bookies: 3, bookie: { properties: { zkTimeout: 4000 } } });
const stores = await LedgerStores.connect(peer.zooKeeper.address);
t.teardown(async () => {
  await stores.zookeeper.close();
  await peer.destroy();
});
const [first, second, third] = peer.bookies as [Bookie, Bookie, Bookie];
const describe = () => describeBookies(stores.zookeeper, LEDGERS_ROOT);

function appendMany(ledger: TestLedger, count = 20): Promise<unknown> {
  return Promise.all(Array.from({ length: count }, () => ledger.append(1000)));
}

/** Keeps appends under way from before `disturb` until after it. Every one must succeed. */
async function whileWriting(ledger: TestLedger, disturb: () => Promise<unknown>): Promise<void> {
  await appendMany(ledger);
  let isOver = false;
  const write = async (): Promise<void> => {
    while (!isOver) await appendMany(ledger);
    await appendMany(ledger);
  };
  const disturbance = disturb().finally(() => {
    isOver = true;
  });
  await Promise.all([write(), disturbance]);
}

t.test('a ledger is recovered and read while one of its bookies is frozen', SLOW, async (t) => {
  const [owner, next] = [await stores.open(t), await stores.open(t)];
  const ledger = await newLedger(owner);
  await appendMany(ledger, 3000);
  first.pause();
  try {
    t.equal(await next.recover(ledger.id), 3000);
  } finally {
    first.resume();
  }
  t.ok(await holdsExactly(next, [ledger]));
  await t.rejects(ledger.append(1), { code: 'FENCED' });
});

t.test('with no spare, writes go on without a killed bookie, which later gets what it missed', SLOW, async (t) => {
  const store = await stores.open(t);
  const before = await newLedger(store);
  await whileWriting(before, () => first.kill());
  const meanwhile = await newLedger(store);
  await appendMany(meanwhile);
  await eventually(async () => (await describe()).lost.includes(first.id), 'the bookie to be listed as lost');
  await first.start();
  for (const ledger of [before, meanwhile]) {
    await appendMany(ledger);
    await eventually(async () => (await stores.countMissing(ledger, first.id)) === 0, 'the missed copies', PATIENT);
  }
  t.ok(await holdsExactly(store, [before, meanwhile]));
});

t.test('a new bookie takes writes, and then the copies of one that is lost for good', SLOW, async (t) => {
  const store = await stores.open(t);
  const [closed, idle, busy] = [await newLedger(store), await newLedger(store), await newLedger(store)];
  await Promise.all([appendMany(closed, 500), appendMany(idle)]);
  await closed.writer.close();

  const added = await peer.addBookie();
  const placeOnAdded = async () => {
    const ledger = await newLedger(store);
    return (await stores.ensembleOf(ledger.id)).includes(added.id) && ledger;
  };
  const placed = await eventually(placeOnAdded, 'a ledger on the new bookie');
  await appendMany(placed);
  await eventually(async () => (await stores.countMissing(placed, added.id)) === 0, 'entries on the new bookie');

  await whileWriting(busy, () => peer.loseBookie(second));
  t.same((await stores.ensembleOf(busy.id)).toSorted(), [first.id, third.id, added.id].sort(), 'it took the place');

  await peer.startAutoRecovery({ openLedgerRereplicationGracePeriod: 3000 });
  const isWaiting = async () =>
    (await describe()).underReplicated.some(({ id, missing }) => id === idle.id && missing.includes(second.id));
  await eventually(isWaiting, 'the idle ledger to be listed as under-replicated', { ...PATIENT, intervalMs: 20 });
  for (const { id } of [closed, idle, busy]) {
    const isRestored = async () =>
      !(await stores.metadataOf(id)).segments.some(({ bookies }) => bookies.includes(second.id));
    await eventually(isRestored, `AutoRecovery to restore ledger ${id}`, PATIENT);
  }
  t.match(await describe(), { lost: [second.id], readOnly: { length: 0 }, writable: { length: 3 } });
  t.equal((await stores.metadataOf(idle.id)).state, LedgerState.closed, 'AutoRecovery fenced the idle ledger');
  await t.resolves(idle.writer.close());
  await appendMany(busy);
  await busy.writer.close();
  await eventually(async () => (await stores.countMissing(busy, added.id)) === 0, 'the last entries');

  await Promise.all([peer.autoRecovery?.kill(), first.kill(), third.kill()]);
  t.ok(await holdsExactly(store, [closed, idle, busy]), 'the new copies alone give every entry');
});

t.test("copies that a closing store still owes are listed by BookKeeper's shell", SLOW, async (t) => {
  const store = await stores.open(t, { ensembleSize: 2, writeQuorum: 2, ackQuorum: 1 });
  const ledger = await newLedger(store);
  await ledger.append(10);
  const absent = (await stores.ensembleOf(ledger.id)).find((id) => id !== peer.bookies.at(-1)?.id);
  await store.close();
  const listing = await peer.shell(['listunderreplicated', '-printmissingreplica']);
  t.match(listing, new RegExp(`^${ledger.id}\\n(.*Ctime.*\\n)?.*MissingReplica : ${absent}$`, 'm'));
});
