import { appendFileSync, cpSync, readdirSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { crc32c } from '../../storage/checksum/crc32c.ts';
import type { Disk } from '../../storage/disk/disk.ts';
import { pathsOf } from '../../storage/inspect/offline-directory.ts';
import { surveyStore } from '../../storage/inspect/survey.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { batchOf } from '../../storage/test-support/storage-rig.ts';
import { progressOf } from '../cli/output/progress.ts';
import { reportOf, reportText } from './report.ts';
import {
  copyOf,
  damageText,
  editFile,
  examineQuietly,
  filesIn,
  openSample,
  PLAIN,
  writeSample,
} from './test-support/sample-directory.ts';

const scratch = t.testdir();
const sample = join(scratch, 'sample');
await writeSample(sample);
const fresh = () => copyOf(sample, join(scratch, 'work'));
const verify = async (root: string) => reportOf(await examineQuietly(root));
const journalOf = (root: string) => join(root, 'journal', readdirSync(join(root, 'journal')).sort().at(-1));

t.test('a sound directory has no findings, and is left as it was', async (t) => {
  const root = fresh();
  rmSync(join(root, 'metadata', 'lock.mdb'));
  const before = filesIn(root);
  t.match(await verify(root), { isSound: true, notes: { length: 0 }, checked: { logs: 5 } });
  t.strictSame(filesIn(root), before);
});

t.test('damage is named by file, position, owner and offsets', async (t) => {
  const topic = { kind: 'topic', namespace: 'public/default', topic: 'orders', partition: 0 };
  for (const [text, kind, subject, offsets] of [
    ['plain-7-b', '.ledgers', topic, { first: 14, last: 15 }],
    ['plain-13-a', '.journal', topic, { first: 26, last: 27 }],
    ['job-12.', '.journal', { kind: 'queue', virtualHost: 'shop', queue: 'jobs' }, { first: 12, last: 12 }],
  ] as const) {
    const { file, position } = damageText(fresh(), text);
    const { damage } = await verify(join(scratch, 'work'));
    t.match(damage, { length: 1, 0: { file, subject, offsets } }, text);
    t.ok(file.endsWith(kind) && damage[0].position <= position && position < damage[0].position + damage[0].bytes);
  }
  damageText(fresh(), 'queue-jobs/0/queue');
  t.match(
    reportText(await verify(join(scratch, 'work'))),
    /at byte \d+: the acknowledgements of queues .* in bundle 0/,
  );
});

t.test('what a crash leaves is harmless', async (t) => {
  const root = fresh();
  appendFileSync(journalOf(root), 'HRLG and half of a group');
  cpSync(join(root, 'ledgers', '000000000001.ledgers'), join(root, 'ledgers', '000000000099.ledgers'));
  const report = await verify(root);
  t.match(report, {
    isSound: true,
    notes: [{ problem: /unused/ }, { file: journalOf(root), problem: /unfinished write/ }],
  });
});

t.test('a journal that has lost what the metadata counts on is not taken for a torn one', async (t) => {
  const root = fresh();
  truncateSync(journalOf(root), 100);
  t.match(reportText(await verify(root)), /the metadata names entries that the store does not reach/);
});

t.test('a missing journal file is not given a size', async (t) => {
  const root = fresh();
  rmSync(journalOf(root));
  const text = reportText(await verify(root));
  t.match(text, /journal at byte 0: an unknown number of records is lost/);
  t.notMatch(text, /bytes of records/);
});

t.test('a sector that the disk cannot read costs only what lies in it', async (t) => {
  const paths = pathsOf({ dataDirectory: sample });
  const open: Disk['open'] = async (path, mode) => {
    const file = await paths.disk.open(path, mode);
    const read = file.read.bind(file);
    file.read = (target, position) => {
      const isBad = path.endsWith('01.ledgers') && position + target.length > 4096;
      return isBad ? Promise.reject(Object.assign(new Error('unreadable'), { code: 'EIO' })) : read(target, position);
    };
    return file;
  };
  const survey = await surveyStore({ ...paths, disk: { ...paths.disk, open } }, { readState() {}, progress() {} });
  t.match(
    survey.findings.damage.listed.filter(({ offsets }) => offsets),
    { length: 1, 0: { offsets: { first: 1, last: 1 } } },
  );
});

t.test('records with sound checksums are checked for their meaning', async (t) => {
  const root = fresh();
  const { log, metadata, close } = await openSample(root);
  const state = await log('state-protocol-transactions-3');
  await state.append(
    buildBatch([{ timestampMs: 0, key: Buffer.from('id'), value: Buffer.from('\x01{}'), headers: [] }]),
  );
  const plain = await log(PLAIN);
  await plain.append(batchOf(['its checksum is not brought up to date'], { producer: { id: 9, sequence: 0 } }));
  await metadata.commit([{ type: 'delete', key: `logs/${PLAIN}/${plain.ledgers[1].ledgerId}` }]);
  await close();
  const text = reportText(await verify(root));
  t.match(text, /the Kafka transactions in bundle 3, offset 0: the record of the transactional id "id" cannot be read/);
  t.match(text, /partition 0, offset 28: the record batch fails its checksum/);
  t.match(text, /ledger \d+ belongs to no log/);
});

t.test('a newer format is refused, and a version that has rotted is damage', async (t) => {
  const root = fresh();
  const file = join(root, 'ledgers', '000000000002.ledgers');
  editFile(file, (bytes) => bytes.writeUInt32BE(3, 4));
  t.match((await verify(root)).damage, { length: 1, 0: { file, position: 0 } });
  editFile(file, (bytes) => bytes.writeUInt32BE(crc32c(bytes.subarray(0, 20)), 20));
  await t.rejects(verify(root), { code: 'NEWER_FORMAT' });
});

t.test('a missing part is named', async (t) => {
  for (const name of ['ledgers/checkpoint', 'ledgers/000000000002.ledgers', 'metadata/data.mdb']) {
    const root = fresh();
    renameSync(join(root, name), join(root, 'elsewhere'));
    t.match((await verify(root)).damage[0], { file: join(root, name), problem: 'the file is missing' });
  }
  writeFileSync(join(fresh(), 'format'), 'headrace-d\0ta 1');
  t.match((await verify(join(scratch, 'work'))).damage, [{ problem: /no format version/ }]);
});

t.test('names cannot steer the terminal', async (t) => {
  const subject = { kind: 'queue', virtualHost: '/', queue: 'a\n\x1b[2J\x9b' } as const;
  const text = reportText({ ...(await verify(sample)), damage: [{ problem: 'lost', log: 'queue-1', subject }] });
  t.match(text, 'queue "a\\n\\u001b[2J\\u{9b}" in virtual host "/": lost\n');
});

t.test('progress shows only on long work', async (t) => {
  const lines: string[] = [];
  let nowMs = 0;
  const progress = progressOf('Checking', { write: (line) => lines.push(line) }, () => nowMs);
  for (nowMs = 1000; nowMs <= 11_000; nowMs += 1000) progress(nowMs * 2 ** 20, 20_000 * 2 ** 20);
  t.strictSame(lines, ['Checking: 5000 of 20000 MiB\n', 'Checking: 10000 of 20000 MiB\n']);
});
