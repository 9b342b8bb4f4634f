import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import t from 'tap';
import { nodeDisk } from '../../storage/disk/node-disk.ts';
import { finishRepair, isUnderRepair } from '../../storage/repair/repair.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { batchOf } from '../../storage/test-support/storage-rig.ts';
import { repairCommand } from '../cli/data/repair.ts';
import { consequencesOf, reportOf, reportText } from './report.ts';
import { runDamageTrial } from './test-support/damage-trial.ts';
import {
  copyOf,
  damageText,
  editFile,
  examineQuietly,
  filesIn,
  LARGE,
  openSample,
  PLAIN,
  QUEUE,
  readSample,
  repairQuietly,
  TOPIC_KEY,
  TRANSACTIONAL,
  writeSample,
} from './test-support/sample-directory.ts';

t.setTimeout(180_000);
const PATIENCE = { timeout: 120_000 };
const scratch = t.testdir();
const [sample, root] = [join(scratch, 'sample'), join(scratch, 'work')];
await writeSample(sample);
const before = await readSample(copyOf(sample, root));
const fresh = () => copyOf(sample, root);
const valuesOf = (content, id: string) => [...content.get(id).values.values()];
const without = (id: string, lost: RegExp) => valuesOf(before, id).filter((value) => !lost.test(value));

async function repaired(t) {
  const examination = await examineQuietly(root);
  const folder = await repairQuietly(root, examination);
  t.match(reportText(reportOf(await examineQuietly(root))), /^Checked .*: no damage/);
  return { folder, said: consequencesOf(examination).join('\n'), examination, after: await readSample(root) };
}

t.test('random damage costs only what is announced, and no offset is used again', PATIENCE, async (t) => {
  let repairs = 0;
  for (let seed = 1; seed <= 8; seed++) repairs += Number(await runDamageTrial(sample, before, root, seed));
  t.ok(repairs >= 6);
});

t.test('the damaged file is set aside as it was', async (t) => {
  const { file } = damageText(fresh(), 'plain-7-b');
  const damaged = readFileSync(file);
  const { folder, said, after } = await repaired(t);
  t.equal(said, 'give up offsets 14 to 15 of topic "orders" partition 0');
  t.strictSame(readFileSync(join(folder, relative(root, file))), damaged);
  t.notOk(existsSync(file));
  t.strictSame(valuesOf(after, PLAIN), without(PLAIN, /plain-7/));
});

t.test('a loss of unknown length is skipped, and a queue does not count what is lost', async (t) => {
  const { file, position } = damageText(fresh(), 'job-13.');
  editFile(file, (bytes) => bytes.fill(0, position - 118, position + 7));
  const { said, after } = await repaired(t);
  t.match(said, /give up any offsets from 13 on of queue "jobs" in virtual host "shop", and go on at offset \d+/);
  t.ok(after.get(QUEUE).endOffset > before.get(QUEUE).endOffset);
  const { bundle } = (await examineQuietly(root)).owners.cursorsIn(QUEUE)[0];
  const { storage, log, close } = await openSample(root);
  t.teardown(close);
  t.equal(
    (await storage.cursors(bundle)).open(await log(QUEUE), 'queue').nextUnacknowledged(13),
    after.get(QUEUE).endOffset,
  );
});

t.test('a damaged marker changes the outcome of no transaction', async (t) => {
  const markerRecord = Buffer.from('2000000008000000', 'hex');
  // An abort and a commit with more after them in the journal, and the very last of the log.
  for (const [text, nth] of [
    ['committed-2-11.', 1],
    ['committed-2-11.', 2],
    ['committed-2-13.', 2],
  ] as const) {
    const [name] = [...filesIn(fresh())].find(([, bytes]) => bytes.includes(text));
    editFile(join(root, name), (bytes) => {
      let at = bytes.indexOf(text);
      for (let left = nth; left > 0; left--) at = bytes.indexOf(markerRecord, at + 1);
      bytes[at + 12] ^= 1;
    });
    const { examination, after } = await repaired(t);
    t.match(reportOf(examination).damage, { length: 1, 0: { log: TRANSACTIONAL } });
    t.strictSame(after.get(TRANSACTIONAL), before.get(TRANSACTIONAL));
  }
});

t.test('a lost checkpoint costs nothing', async (t) => {
  rmSync(join(fresh(), 'ledgers', 'checkpoint'));
  const { said, after } = await repaired(t);
  t.equal(said, '');
  t.strictSame(after, before);
});

t.test('one wrong bit in the metadata is mended', async (t) => {
  const path = join(fresh(), 'metadata', 'data.mdb');
  editFile(path, (bytes) => {
    for (let at = bytes.indexOf('"orders"'); at >= 0; at = bytes.indexOf('"orders"', at + 1)) bytes[at + 2] ^= 4;
  });
  const { said, examination } = await repaired(t);
  t.match(reportOf(examination).damage, { length: 1, 0: { file: path, key: TOPIC_KEY } });
  t.equal(said, '');
  t.match((await examineQuietly(root)).owners.subjectOf(PLAIN), { topic: 'orders' });
});

t.test('the records of a lost topic or queue get a new topic', async (t) => {
  damageText(fresh(), '"name":"orders"', 3, /^metadata/);
  damageText(root, '"name":"jobs"', 3, /^metadata/);
  const { said, examination, after } = await repaired(t);
  t.match(said, /give up the metadata key amqp\/queues\/shop\/jobs/);
  t.match(said, /check users, permissions and ACLs/);
  t.match((await examineQuietly(root)).owners.subjectOf(LARGE), { topic: /^recovered-/, partition: 1 });
  t.strictSame(after.get(PLAIN), before.get(PLAIN));
  const newId = examination.definitions.renamedLogs.get(QUEUE);
  t.strictSame((await readSample(root, [newId])).get(newId), before.get(QUEUE));
});

t.test('whichever page of the metadata is lost, every record can still be read', PATIENCE, async (t) => {
  const bytes = readFileSync(join(sample, 'metadata', 'data.mdb'));
  const all = [PLAIN, LARGE, QUEUE].flatMap((id) => valuesOf(before, id));
  let repairs = 0;
  for (let start = 0; bytes.subarray(start, start + 4096).some(Boolean); start += 4096) {
    editFile(join(fresh(), 'metadata', 'data.mdb'), (file) => file.fill(0, start, start + 4096));
    if (reportOf(await examineQuietly(root)).isSound) continue;
    repairs++;
    await repaired(t);
    const logs = [...(await examineQuietly(root)).survey.logs.keys()];
    const after = await readSample(root, logs);
    const found = new Set(logs.flatMap((id) => valuesOf(after, id)));
    t.strictSame(
      all.filter((value) => !found.has(value)),
      [],
      `page at ${start}`,
    );
  }
  t.ok(repairs > 5);
});

t.test('a repair that dies at any step has changed nothing, or is finished by the next', PATIENCE, async (t) => {
  const journalDirectory = join(scratch, 'journal-elsewhere');
  const source = join(scratch, 'apart');
  await writeSample(source, join(source, 'moved'));
  damageText(source, 'plain-7-b');
  damageText(source, 'job-12.', 0, /^moved/);
  const reset = () => {
    copyOf(join(source, 'moved'), journalDirectory);
    return filesIn(copyOf(source, root));
  };
  // Each change to a directory is followed by a sync, so a copy at each sync is what a kill there would leave.
  const { syncDirectory } = nodeDisk;
  const images: string[] = [];
  const original = reset();
  const examination = await examineQuietly(root, journalDirectory);
  nodeDisk.syncDirectory = (path) => {
    const image = join(scratch, `image-${images.length}`);
    images.push(image);
    copyOf(root, join(image, 'data'));
    copyOf(journalDirectory, join(image, 'journal'));
    return syncDirectory(path);
  };
  await repairQuietly(root, examination, journalDirectory).finally(() => Object.assign(nodeDisk, { syncDirectory }));
  const expected = await readSample(root, undefined, journalDirectory);
  t.strictSame(valuesOf(expected, QUEUE), without(QUEUE, /job-12/));

  const stages = { before: 0, during: 0, after: 0 };
  for (const image of images) {
    copyOf(join(image, 'data'), root);
    copyOf(join(image, 'journal'), journalDirectory);
    if (isUnderRepair(root)) {
      stages.during++;
      await t.rejects(openSample(root, journalDirectory), { message: /was cut short; run `headrace storage repair`/ });
      await finishRepair({ dataDirectory: root, logger: recordingLogger(), progress() {} });
    } else if (existsSync(join(root, 'repair.draft'))) {
      t.strictSame(new Map([...filesIn(root)].filter(([name]) => !name.startsWith('repair.draft'))), original);
      // These differ only in what the draft holds.
      if (stages.before++ % 4 !== 0) continue;
      await repairQuietly(root, await examineQuietly(root, journalDirectory), journalDirectory);
    } else stages.after++;
    t.ok(reportOf(await examineQuietly(root, journalDirectory)).isSound);
    t.strictSame(await readSample(root, undefined, journalDirectory), expected);
  }
  t.ok(stages.before > 3 && stages.during > 3 && stages.after > 0, JSON.stringify(stages));
});

t.test('a mistaken --journal-dir is not taken for a lost journal', async (t) => {
  const [mistyped, empty] = [join(scratch, 'mistyped'), join(scratch, 'empty')];
  const repairWith = (journalDirectory: string) =>
    repairCommand({ dataDirectory: root, journalDirectory }, { yes: true });
  mkdirSync(empty);
  const files = filesIn(copyOf(sample, root));
  await t.rejects(repairWith(empty), { message: /this store has a journal in .*; leave out --journal-dir/ });
  t.strictSame(filesIn(root), files);
  rmSync(join(copyOf(sample, root), 'journal'), { recursive: true });
  await t.rejects(repairWith(mistyped), { message: /mistyped does not exist/ });
});

t.test('a repair that was cut short is not finished over a journal that is in use', async (t) => {
  const [journal, other, twin] = ['journal', 'other-journal', 'twin'].map((name) => join(scratch, name));
  damageText(copyOf(sample, root), 'plain-7-b');
  for (const path of [journal, other]) copyOf(join(root, 'journal'), path);
  const { rename } = nodeDisk;
  t.teardown(() => Object.assign(nodeDisk, { rename }));
  nodeDisk.rename = async (from, to) => {
    await rename(from, to);
    if (isUnderRepair(root)) throw new Error('cut short');
  };
  await t.rejects(repairQuietly(root, await examineQuietly(root, journal), journal), { message: 'cut short' });
  nodeDisk.rename = rename;
  copyOf(root, twin);
  const finish = (dataDirectory: string, journalDirectory?: string) =>
    finishRepair({ dataDirectory, journalDirectory, logger: recordingLogger(), progress() {} });
  await t.rejects(finish(root, other), { message: /began with the journal in/ });

  await finish(root);
  const store = await openSample(root, journal, 1 << 20);
  await (await store.log(PLAIN)).append(batchOf(['after the repair']), 'fsync');
  await store.close();
  const files = filesIn(journal);
  await t.rejects(finish(twin), { message: /has been written to since/ });
  t.strictSame(filesIn(journal), files);
});
