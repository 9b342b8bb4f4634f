import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { openLocalBackend } from '../../storage/backend.ts';
import { BackupService, POLL_MS } from '../../storage/backup/backup-service.ts';
import { MAX_STALL_MS } from '../../storage/backup/exchange.ts';
import { decodeManifest, encodeManifest } from '../../storage/backup/manifest.ts';
import { SnapshotRequest } from '../../storage/backup/request.ts';
import { checkBackup, restoreBackup } from '../../storage/backup/restore.ts';
import { takeBackup } from '../../storage/backup/take-backup.ts';
import { deferred } from '../../storage/deferred.ts';
import { nodeDisk } from '../../storage/disk/node-disk.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { batchOf } from '../../storage/test-support/storage-rig.ts';
import { repairCommand } from '../cli/data/repair.ts';
import { reportOf } from './report.ts';
import {
  copyOf,
  damageText,
  examineQuietly,
  filesIn,
  LARGE,
  openSample,
  PLAIN,
  QUEUE,
  readSample,
  repairQuietly,
  TRANSACTIONAL,
  writeSample,
} from './test-support/sample-directory.ts';

t.setTimeout(120_000);
const scratch = t.testdir();
const sample = join(scratch, 'sample');
await writeSample(sample);
let pathCount = 0;
const newPath = () => join(scratch, String(pathCount++));
const before = await readSample(copyOf(sample, newPath()));
const progress = () => {};
const countDamage = async (copy: string) => reportOf(await examineQuietly(copy)).damageCount;

async function backUp(dataDirectory: string, target = newPath()): Promise<string> {
  await takeBackup({ dataDirectory, target, progress, countDamage });
  return target;
}

async function restore(backup: string, dataDirectory = newPath()): Promise<string> {
  await restoreBackup(backup, { dataDirectory }, progress);
  return dataDirectory;
}

/** The store's side of a broker, whose polls and housekeeping happen only when a test waits for something. */
async function running(t, journalDirectory?: string) {
  const root = copyOf(sample, newPath());
  if (journalDirectory) copyOf(join(root, 'journal'), journalDirectory);
  const store = await openSample(root, journalDirectory, journalDirectory ? 1 << 20 : undefined);
  const clock = new ManualClock();
  const service = new BackupService(root, store, { clock, logger: store.logger });
  t.teardown(() => service.stop().then(store.close));
  const until = (condition: () => unknown, what: string, stepMs = POLL_MS) =>
    eventually(() => {
      clock.advance(stepMs);
      store.clock.advance(1000);
      return condition();
    }, what);
  const holds = (ending: string) => readdirSync(root).some((name) => name.endsWith(ending));
  const ledgerFiles = () => readdirSync(join(root, 'ledgers')).filter((name) => name.endsWith('.ledgers'));
  /** Replaces every file that the store has, and reuses its journal files. */
  const churn = async () => {
    for (const id of [PLAIN, LARGE, TRANSACTIONAL, QUEUE]) await store.storage.logs.delete(id);
    const log = await store.log('queue-churn');
    for (let index = 0; index < 100; index++) await log.append(batchOf(['churn'.repeat(20)]), 'fsync');
  };
  return { ...store, root, service, serviceClock: clock, until, holds, ledgerFiles, churn };
}

/** Holds a backup up before it opens its first ledger file. */
function holdCopy(t, root: string) {
  const [reached, released] = [deferred<void>(), deferred<void>()];
  const { open } = nodeDisk;
  nodeDisk.open = async (path, mode) => {
    if (mode === 'read' && path === join(root, 'ledgers', '000000000001.ledgers')) {
      nodeDisk.open = open;
      reached.resolve();
      await released.promise;
    }
    return open(path, mode);
  };
  t.teardown(() => Object.assign(nodeDisk, { open }));
  return { reached: reached.promise, release: released.resolve };
}

async function pausedBackup(t, node) {
  const hold = holdCopy(t, node.root);
  const target = newPath();
  const done = backUp(node.root, target);
  done.catch(() => {});
  const isAnswered = () => {
    node.serviceClock.advance(POLL_MS);
    return node.holds('.answer');
  };
  await eventually(isAnswered, 'an answer');
  await hold.reached;
  const finish = () => {
    hold.release();
    return done;
  };
  return { target, finish };
}

t.test('a backup has the moment of its snapshot, though every file is replaced while it copies', async (t) => {
  const node = await running(t);
  await (await node.log(PLAIN)).append(batchOf(['written but not synced']), 'os');
  const files = node.ledgerFiles();
  const backup = await pausedBackup(t, node);
  await node.churn();
  const isListed = () => readFileSync(join(node.root, 'ledgers', 'checkpoint')).readUIntBE(40, 6) <= files.length;
  await node.until(() => !isListed(), 'the store to finish with the old files');
  await backup.finish();
  await node.until(() => !node.ledgerFiles().includes(files[0]), 'the old files to be removed');

  const restored = await restore(backup.target);
  t.equal(await countDamage(restored), 0);
  const after = await readSample(restored);
  t.strictSame(after.get(LARGE), before.get(LARGE));
  t.strictSame([...after.get(PLAIN).values.values()], [...before.get(PLAIN).values.values(), 'written but not synced']);
});

t.test('a journal that was left behind when it moved is not taken for that of the running broker', async (t) => {
  const journal = newPath();
  const node = await running(t, journal);
  const stale = copyOf(journal, join(node.root, 'journal'));
  await (await node.log(PLAIN)).append(batchOf(['after the move']), 'fsync');
  const attempt = async (journalDirectory?: string) => {
    let outcome: unknown;
    takeBackup({ dataDirectory: node.root, journalDirectory, target: newPath(), progress, countDamage })
      .catch((error) => error)
      .then((result) => {
        outcome = result;
      });
    await node.until(() => outcome, 'the backup');
    return outcome;
  };
  const refusal = { message: /lacks what the broker has written; .* --journal-dir/ };
  t.match(await attempt(), refusal);
  // A file that has been reused is long enough, whatever it holds.
  for (const name of readdirSync(stale)) truncateSync(join(stale, name), 1 << 20);
  t.match(await attempt(), refusal);
  t.match(await attempt(journal), { damageCount: 0 });
});

t.test('other users cannot read the password hashes, wherever they are copied', async (t) => {
  const [backup, restored] = [newPath(), newPath()];
  for (const path of [backup, restored]) mkdirSync(path, { mode: 0o755 });
  await restore(await backUp(sample, backup), restored);
  const isPrivate = (...path: string[]) => (statSync(join(...path)).mode & 0o077) === 0;
  t.ok(isPrivate(sample, 'metadata'), 'a data directory');
  for (const folder of ['metadata', 'ledgers', 'journal']) t.ok(isPrivate(backup, folder), `a backup's ${folder}`);
  t.ok(isPrivate(restored, 'metadata'), 'a restored directory');
  damageText(restored, 'plain-7-b');
  t.ok(isPrivate(await repairQuietly(restored, await examineQuietly(restored))), 'what a repair sets aside');
});

t.test('a second backup is refused while one is under way', async (t) => {
  const node = await running(t);
  const first = await pausedBackup(t, node);
  const second = await SnapshotRequest.make(node.root);
  const refusal = second.awaitGrant(30_000).catch((error) => error);
  await node.until(() => readdirSync(node.root).filter((name) => name.endsWith('.answer')).length === 2, 'an answer');
  t.match(await refusal, { message: /another backup is under way/ });
  await second.end();
  await t.resolves(first.finish());
});

t.test('a backup that stalls, or whose broker stops, loses its snapshot and leaves nothing', async (t) => {
  for (const cause of ['stall', 'stop']) {
    const node = await running(t);
    const backup = await pausedBackup(t, node);
    if (cause === 'stop') await node.service.stop();
    else await node.until(() => !node.holds('.answer'), 'the release', MAX_STALL_MS);
    await t.rejects(backup.finish(), { message: /the broker gave up the backup/ });
    t.notOk(existsSync(backup.target));
  }
});

t.test('a request that nobody has locked is cleared away', async (t) => {
  const node = await running(t);
  writeFileSync(join(node.root, 'backup-0123456789abcdef.request'), '/etc/anywhere');
  await node.until(() => !node.holds('.request'), 'the request to go');
  t.notOk(node.holds('.answer'));
});

t.test('a stopped node is backed up and restored, with its journal anywhere', async (t) => {
  const [root, journal, backup, restored, restoredJournal] = [newPath(), newPath(), newPath(), newPath(), newPath()];
  await writeSample(root, journal);
  await t.rejects(backUp(root), { message: /has no journal of this store; give its --journal-dir/ });
  const untouched = filesIn(root);
  await takeBackup({ dataDirectory: root, journalDirectory: journal, target: backup, progress, countDamage });
  t.strictSame(filesIn(root), untouched);
  await restoreBackup(backup, { dataDirectory: restored, journalDirectory: restoredJournal }, progress);
  t.strictSame(await readSample(restored, undefined, restoredJournal), before);
});

t.test("a restored directory does not take its source's journal, but its own may move", async (t) => {
  const [source, journal, backup] = [newPath(), newPath(), newPath()];
  await writeSample(source, journal);
  await takeBackup({ dataDirectory: source, journalDirectory: journal, target: backup, progress, countDamage });
  const untouched = filesIn(journal);
  for (const journalDirectory of [undefined, newPath()]) {
    const [dataDirectory, moved] = [newPath(), newPath()];
    const own = journalDirectory ?? join(dataDirectory, 'journal');
    const openWith = async (path: string): Promise<void> => {
      const surroundings = { bufferBytes: 1 << 20, clock: new ManualClock(), logger: recordingLogger() };
      await (await openLocalBackend({ dataDirectory, journalDirectory: path, ...surroundings })).close();
    };
    await restoreBackup(backup, { dataDirectory, journalDirectory }, progress);
    const refusal = { message: `was restored with its journal in ${own},` };
    await t.rejects(openWith(journal), refusal);
    await t.rejects(repairCommand({ dataDirectory, journalDirectory: journal }, { yes: true }), refusal);
    await t.resolves(openWith(own));
    renameSync(own, moved);
    await t.resolves(openWith(moved));
  }
  t.strictSame(filesIn(journal), untouched);
});

t.test('nothing is written over', async (t) => {
  const [backup, used] = [await backUp(sample), copyOf(sample, newPath())];
  const files = filesIn(used);
  await t.rejects(restore(backup, used), { message: /is not empty/ });
  await t.rejects(backUp(sample, used), { message: /is not empty/ });
  await t.rejects(
    restoreBackup(backup, { dataDirectory: newPath(), journalDirectory: join(used, 'journal') }, progress),
  );
  await t.rejects(backUp(used, join(used, 'inner')), { message: /inside the data directory/ });
  t.strictSame(filesIn(used), files);
  for (const open of [openSample, backUp]) {
    await t.rejects(open(backup), { message: /is a backup, not a Headrace data directory; `headrace restore/ });
  }
});

t.test('a backup that is cut short or changed is refused, and leaves the directory empty', async (t) => {
  const backup = await backUp(sample);
  const file = 'ledgers/000000000002.ledgers';
  const pointOutside = (copy: string) => {
    const manifest = decodeManifest(readFileSync(join(copy, 'manifest.json')), '');
    writeFileSync(
      join(copy, 'manifest.json'),
      encodeManifest({ ...manifest, files: [{ ...manifest.files[0], path: '../x' }] }),
    );
  };
  for (const [harm, message] of [
    [(copy) => rmSync(join(copy, 'manifest.json')), /no backup, or one that was cut short/],
    [(copy) => truncateSync(join(copy, 'manifest.json'), 300), /manifest.json is damaged/],
    [pointOutside, /manifest.json is damaged/],
    [(copy) => rmSync(join(copy, file)), /02.ledgers is missing/],
    [(copy) => truncateSync(join(copy, file), 10), /02.ledgers has 10 bytes/],
    [(copy) => damageText(copy, 'job-12.'), /journal fails its checksum/],
  ] as const) {
    const [copy, target] = [copyOf(backup, newPath()), newPath()];
    harm(copy);
    mkdirSync(target);
    await t.rejects(checkBackup(copy, progress), { message });
    await t.rejects(restore(copy, target), { message });
    t.strictSame(
      readdirSync(target).filter((name) => name !== 'lock'),
      [],
    );
  }
});

t.test('a backup of damaged data says so', async (t) => {
  const root = copyOf(sample, newPath());
  damageText(root, 'plain-7-b');
  t.match(await checkBackup(await backUp(root), progress), { damageCount: 1 });
});
