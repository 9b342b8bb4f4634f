import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readCommitted } from '../../../broker/topics/committed-read.ts';
import { topicKey } from '../../../broker/topics/topic-table.ts';
import { openDataDirectory } from '../../../storage/data-directory.ts';
import { openLocalLedgerStore } from '../../../storage/ledger/local/local-ledger-store.ts';
import { putJson } from '../../../storage/metadata/json.ts';
import { openLmdbMetadataStore } from '../../../storage/metadata/lmdb/lmdb-metadata-store.ts';
import { writeChecksum } from '../../../storage/records/batch-checksum.ts';
import { buildMarker } from '../../../storage/records/marker.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { repair } from '../../../storage/repair/repair.ts';
import { Storage } from '../../../storage/storage.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { batchOf } from '../../../storage/test-support/storage-rig.ts';
import { type Examination, examine } from '../examine.ts';

const TOPIC_ID = '00000000-0000-4000-8000-000000000001';
export const [PLAIN, LARGE, TRANSACTIONAL] = [0, 1, 2].map((partition) => `topic-${TOPIC_ID}-${partition}`);
export const QUEUE = 'queue-jobs';
export const TOPIC_KEY = topicKey('public/default', 'orders');
const LOG_OPTIONS = { ledgerBytes: 500 };

/** Real storage in a real directory, with files so small that a little data fills many. */
export async function openSample(root: string, journalDirectory?: string, fileBytes = 4096) {
  const [clock, logger] = [new ManualClock(), recordingLogger()];
  const directory = await openDataDirectory(root);
  const metadata = await openLmdbMetadataStore(directory.metadata);
  const ledgers = await openLocalLedgerStore({
    reserveBytes: 16 * 1024,
    ledgerDirectory: directory.ledgers,
    journalDirectory: journalDirectory ?? directory.journal,
    ...{ logger, clock, bufferBytes: 64 * 1024, fileBytes, adoptStretchBytes: 700, minReclaimBytes: 256 },
  });
  const storage = await Storage.open(
    { ledgers, metadata },
    {
      ...{ durability: 'os', cacheBytes: 0, transientBytes: 0, messageClock: clock, livenessClock: clock, logger },
      inFlight: { reserve() {}, release() {} },
    },
  );
  const close = async () => {
    for (const part of [storage, ledgers, metadata]) await part.close();
    await directory.unlock();
  };
  return { storage, ledgers, metadata, clock, logger, close, log: (id: string) => storage.logs.open(id, LOG_OPTIONS) };
}

type Sample = Awaited<ReturnType<typeof openSample>>;

/** Each value of the two transactions names its fate. */
async function writeRound({ storage, log }: Sample, round: number): Promise<void> {
  const [plain, transactional, queue] = await Promise.all([PLAIN, TRANSACTIONAL, QUEUE].map(log));
  await plain.append(batchOf([`plain-${round}-a`, `plain-${round}-b`]));
  await queue.append(batchOf([`job-${round}.`]));
  const fates = [round % 2 === 0, round % 3 !== 0].map((committed, index) => ({ id: index + 1, committed }));
  for (const { id, committed } of fates) {
    const value = `${committed ? 'committed' : 'aborted'}-${id}-${round}.`;
    const batch = batchOf([value], { producer: { id, sequence: round, transactional: true } });
    writeChecksum(batch);
    await transactional.append(batch);
  }
  for (const { id, committed } of fates) {
    await transactional.append(buildMarker({ producerId: id, producerEpoch: 0, committed, timestampMs: 1 }));
  }
  const cursor = (await storage.cursors(0)).open(queue, 'queue');
  if (round % 4 === 0) cursor.acknowledge(round, round + 1);
  await cursor.sync();
}

/** Closed and open ledgers: rounds 0 to 10 in copied and adopted files, and 11 to 13 in the journal. */
export async function writeSample(root: string, journalDirectory?: string): Promise<void> {
  const first = await openSample(root, journalDirectory);
  await first.metadata.commit([
    putJson(TOPIC_KEY, { id: TOPIC_ID, namespace: 'public/default', name: 'orders', partitionCount: 3, config: [] }),
    putJson('amqp/queues/shop/jobs', { id: 'jobs', name: 'jobs' }),
    ...Array.from({ length: 40 }, (_, index) =>
      putJson(`plugins/filler/${index}`, 'x'.repeat(index === 7 ? 9000 : 150)),
    ),
  ]);
  const large = await first.log(LARGE);
  for (let round = 0; round < 3; round++) await large.append(batchOf([`large-${round}-${'x'.repeat(2500)}`]));
  for (let round = 0; round <= 10; round++) await writeRound(first, round);
  await first.close();

  const second = await openSample(root, journalDirectory, 1 << 20);
  for (let round = 11; round <= 13; round++) await writeRound(second, round);
  const plain = await second.log(PLAIN);
  await plain.deleteBefore(plain.ledgers[1].baseOffset);
  await second.close();
  for (const folder of [join(root, 'ledgers'), journalDirectory ?? root])
    rmSync(join(folder, 'reserve'), { force: true });
}

export interface LogContent {
  readonly endOffset: number;
  readonly stableOffset: number;
  /** What a consumer of committed records gets, by offset. */
  readonly values: Map<number, string>;
}

export async function readSample(root: string, ids = [PLAIN, LARGE, TRANSACTIONAL, QUEUE], journal?: string) {
  const sample = await openSample(root, journal);
  const content = new Map<string, LogContent>();
  try {
    for (const id of ids) {
      const log = await sample.log(id);
      const values = new Map<number, string>();
      for (let offset = log.startOffset; offset < log.stableOffset; ) {
        const { batches, end } = await readCommitted(log, offset, 1 << 20);
        for (const record of batches.flatMap(readRecords)) values.set(record.offset, String(record.value));
        offset = end;
      }
      content.set(id, { endOffset: log.endOffset, stableOffset: log.stableOffset, values });
    }
  } finally {
    await sample.close();
  }
  return content;
}

export const examineQuietly = (dataDirectory: string, journalDirectory?: string): Promise<Examination> =>
  examine({ dataDirectory, journalDirectory }, () => {});

export function repairQuietly(dataDirectory: string, { plan, followUps }: Examination, journalDirectory?: string) {
  const options = { dataDirectory, journalDirectory, logger: recordingLogger(), progress() {} };
  return repair(plan, { followUps, report: '' }, options);
}

export function copyOf(root: string, copy: string): string {
  rmSync(copy, { recursive: true, force: true });
  cpSync(root, copy, { recursive: true, filter: (path) => !path.endsWith('reserve') });
  return copy;
}

/** By path from `root`. */
export function filesIn(root: string): Map<string, Buffer> {
  const names = readdirSync(root, { recursive: true, encoding: 'utf8' }).sort();
  return new Map(
    names.flatMap((name) => (statSync(join(root, name)).isFile() ? [[name, readFileSync(join(root, name))]] : [])),
  );
}

export function editFile(path: string, edit: (bytes: Buffer) => unknown): void {
  const bytes = readFileSync(path);
  edit(bytes);
  writeFileSync(path, bytes);
}

/** Changes the byte `shift` after the start of `text`, wherever the ledger store has it. Returns the last such place. */
export function damageText(root: string, text: string, shift = 0, folders = /^(ledgers|journal)/) {
  let place: { file: string; position: number } | undefined;
  for (const [name, bytes] of filesIn(root)) {
    for (let at = folders.test(name) ? bytes.indexOf(text) : -1; at >= 0; at = bytes.indexOf(text, at + 1)) {
      bytes[at + shift] ^= 0x55;
      writeFileSync(join(root, name), bytes);
      place = { file: join(root, name), position: at + shift };
    }
  }
  if (!place) throw new Error(`${text} is not stored in ${root}`);
  return place;
}
