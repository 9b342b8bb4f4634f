import t from 'tap';
import { ABSENT } from '../../storage/metadata/metadata-store.ts';
import { entry, keysOf, put } from '../../storage/metadata/test-support/metadata-contract.ts';
import { seededRandom } from '../crash/random.ts';
import { startZooKeeper } from '../peers/zookeeper.ts';
import { eventually } from '../support/eventually.ts';
import { MULTI, SET_DATA, ZooKeeperRelay } from './test-support/zookeeper-relay.ts';
import { openStore } from './test-support/zookeeper-stores.ts';

const server = await startZooKeeper();
t.teardown(() => server.destroy());

const SHORT_SESSION_MS = 2000;
const EPHEMERAL = { ephemeral: true };
const CUTS = ['lose request', 'delay', 'lose reply', 'halve reply'];
const remove = (key) => ({ type: 'delete', key });
const regained = (changes) => eventually(() => changes.length >= 2, 'a new session');

/** A store behind a relay, and another on the same root that reaches the server directly. */
async function openRelayed(t, options = {}) {
  const relay = await ZooKeeperRelay.start(t, server.address);
  const opened = await openStore(t, relay.address, options);
  return { ...opened, relay, other: (await openStore(t, server.address, { root: opened.root })).store };
}

t.test('each commit applies once, in order and as reported, wherever its connection is cut', async (t) => {
  const { store, other, relay, changes } = await openRelayed(t);
  const random = seededRandom(1, 'cuts');
  const cuts = new Set();
  relay.fateOf = (type) => {
    const fate = random(type === MULTI || type === SET_DATA ? 2 : 60) === 0 ? CUTS[random(CUTS.length)] : 'pass';
    if (type === MULTI) cuts.add(fate);
    return fate;
  };
  const outcomes = [];
  for (let round = 0; round < 25; round++) {
    const claim = (text) => store.commit([put(`claims/${round}`, text, { ifVersion: ABSENT }), put('count')]);
    const commits = [claim('first'), claim('second'), store.commit([put('count', `${round}`)])];
    outcomes.push((await Promise.allSettled(commits)).map(({ reason }) => reason?.code ?? 'kept').join());
  }
  relay.fateOf = () => 'pass';
  t.strictSame(cuts, new Set(['pass', ...CUTS]));
  t.strictSame(new Set(outcomes), new Set(['kept,VERSION_CONFLICT,kept']));
  t.strictSame(await other.get('count'), entry('count', '24', 50));
  const claims = (await other.list('claims')).map(({ value, version }) => `${value} ${version}`);
  t.strictSame(claims, Array(25).fill('first 1'));
  t.strictSame(changes, []);
});

t.test('a watch reports just what changed while the connection was down', async (t) => {
  const { store, other, relay, changes } = await openRelayed(t);
  await other.commit(
    ['w/same', 'w/deleted', 'values/changed', 'values/same', 'quiet/a', 'n/n/a'].map((key) => put(key)),
  );
  const seen = new Set();
  for (const parent of ['w', 'values', 'quiet', 'n/n']) await store.watchFromNow(parent, (key) => seen.add(key));
  relay.refuse();
  await other.commit([put('w/created'), remove('w/deleted'), put('values/changed'), remove('n/n/a')]);
  const late = store.watchFromNow('late', (key) => seen.add(key));
  relay.mend();
  await late;
  await other.commit([put('late/a'), put('quiet/later')]);
  await eventually(() => seen.size >= 6, 'the missed changes');
  await store.catchUp();
  t.strictSame([...seen].sort(), ['late/a', 'n/n/a', 'quiet/later', 'values/changed', 'w/created', 'w/deleted']);
  t.strictSame(changes, []);
});

t.test('when a session expires, its unsent commits are dropped and the next session catches up', async (t) => {
  const { store, other, relay, changes } = await openRelayed(t, { sessionTimeoutMs: SHORT_SESSION_MS });
  await store.commit([put('owner', '', EPHEMERAL), put('w/deleted')]);
  const seen = [];
  await store.watchFromNow('w', (key) => seen.push(key));
  const liveAtExpiry = [];
  await other.watchFromNow('', () => liveAtExpiry.push(store.session.isLive));

  const cutOff = new Promise((resolve) => {
    relay.fateOf = (type) => {
      if (type !== MULTI) return 'pass';
      relay.freeze();
      resolve();
      return 'lose request';
    };
  });
  const inFlight = t.rejects(store.commit([put('in-flight')]), { code: 'WRITE_FAILED' });
  await cutOff;
  await Promise.all([inFlight, t.rejects(store.commit([put('unsent')]), { code: 'UNAVAILABLE' })]);
  await t.rejects(store.get('owner'), { code: 'UNAVAILABLE' });
  await eventually(() => liveAtExpiry.length > 0, 'the expiry');
  t.strictSame([liveAtExpiry, changes], [[false], [false]]);

  await other.commit([remove('w/deleted'), put('w/created')]);
  relay.fateOf = () => 'pass';
  relay.mend();
  await regained(changes);
  t.strictSame(seen.sort(), ['w/created', 'w/deleted']);
  await store.commit([put('after')]);
  t.strictSame(await keysOf(other, ''), ['after']);
  t.strictSame(changes, [false, true]);
});

t.test('close ends though ZooKeeper is frozen', async (t) => {
  const { store, relay } = await openRelayed(t);
  relay.freeze();
  await Promise.all([t.rejects(store.commit([put('a')]), { code: 'UNAVAILABLE' }), store.close()]);
});

t.test('a restart within the lease loses nothing, and a session that lapsed is not revived', async (t) => {
  const patient = await openStore(t, server.address, { sessionTimeoutMs: 60_000 });
  const { root } = patient;
  const hasty = await openStore(t, server.address, { root, sessionTimeoutMs: SHORT_SESSION_MS });
  await patient.store.commit([put('owners/patient', '', EPHEMERAL)]);
  await hasty.store.commit([put('owners/hasty', '', EPHEMERAL)]);
  const ownersOnReturn = new Promise((resolve) => {
    hasty.store.session.onChange((isLive) => isLive && resolve(keysOf(hasty.store, 'owners')));
  });
  await server.kill();
  const waiting = Promise.all([patient.store.commit([put('a')]), patient.store.get('owners/patient')]);
  await eventually(() => hasty.changes.length > 0, 'the lease to lapse');
  await server.start();
  t.strictSame(await waiting, [undefined, entry('owners/patient', '', 1)]);
  t.strictSame(await ownersOnReturn, ['owners/patient']);
  t.strictSame([patient.changes, hasty.changes], [[], [false, true]]);
});

t.test('a frozen server costs the session, and another starts when it thaws', async (t) => {
  const { store, changes } = await openStore(t, server.address, { sessionTimeoutMs: SHORT_SESSION_MS });
  await store.commit([put('owner', '', EPHEMERAL)]);
  server.pause();
  await t.rejects(store.get('owner'), { code: 'UNAVAILABLE' });
  t.equal(store.session.isLive, false);
  server.resume();
  await regained(changes);
  t.equal(await store.get('owner'), undefined);
});

t.test('a store stays out of service while its root is gone', async (t) => {
  const { store, client, root, logged, changes } = await openStore(t, server.address);
  await client.delete(`${root}/format`);
  client.session.abandon('a test');
  await eventually(() => logged.some(({ fields }) => fields.err?.code === 'CORRUPT'), 'the complaint');
  await t.rejects(store.get('a'), { code: 'UNAVAILABLE' });
  await client.create(`${root}/format`, Buffer.from('1'));
  await regained(changes);
  t.strictSame(changes, [false, true]);
});
