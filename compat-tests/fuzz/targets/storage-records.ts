// What lies within entries: envelopes, batches and checkpoints of a log, and state records. And a backup's manifest.
import { createHash } from 'node:crypto';
import { putClassicGroup, putOffset, putPendingOffset } from '../../../protocols/kafka/groups/records.ts';
import { recordOf } from '../../../protocols/kafka/transactions/records.ts';
import { initProducer, type Transaction } from '../../../protocols/kafka/transactions/transaction.ts';
import { StoredState } from '../../../src/storage-tools/stored-state.ts';
import { decodeManifest, encodeManifest } from '../../../storage/backup/manifest.ts';
import { encodeCursorRecord } from '../../../storage/cursor/cursor-record.ts';
import { isStorageError } from '../../../storage/errors.ts';
import { LedgerCheck } from '../../../storage/inspect/ledger-check.ts';
import { StrayLosses } from '../../../storage/inspect/stray-losses.ts';
import type { LedgerStore, LedgerWriter } from '../../../storage/ledger/ledger-store.ts';
import { loadLedgerState } from '../../../storage/log/checkpoint.ts';
import { ENVELOPE_BYTES, EntryKind } from '../../../storage/log/entry.ts';
import { LedgerAppender } from '../../../storage/log/ledger-appender.ts';
import { emptyTotals, LedgerIndex } from '../../../storage/log/ledger-index.ts';
import { ProducerTable } from '../../../storage/log/producer-table.ts';
import { encodeNumbers } from '../../../storage/number-list.ts';
import { BATCH_HEADER_BYTES, stampBatch } from '../../../storage/records/batch.ts';
import { writeChecksum } from '../../../storage/records/batch-checksum.ts';
import { buildMarker } from '../../../storage/records/marker.ts';
import type { StateChange } from '../../../storage/state/state-log.ts';
import { batchOf } from '../../../storage/test-support/storage-rig.ts';
import type { Dice } from '../dice.ts';
import { mutateBytes } from '../mutate.ts';
import type { OpenTarget } from '../target.ts';

/** One sample, with the way to read it in its setting. */
interface Case {
  readonly sample: Buffer;
  parse(input: Buffer): unknown;
  mend?(input: Buffer): Buffer;
}

/** An aborted transaction, a checkpoint and an open one. With a low limit, each is cut into fragments. */
function ledgerEntries(maxEntryBytes: number): Buffer[] {
  const entries: Buffer[] = [];
  const writer = { append: async (parts) => void entries.push(Buffer.concat(parts)) } as LedgerWriter;
  const appender = new LedgerAppender(writer, maxEntryBytes, {
    index: new LedgerIndex(0),
    producers: new ProducerTable(),
  });
  const dataOf = (sequence: number) => batchOf(['value'], { producer: { id: 7, sequence, transactional: true } });
  const marker = buildMarker({ producerId: 7, producerEpoch: 0, committed: false, timestampMs: 1 });
  for (const [offset, batch] of [dataOf(0), marker, dataOf(1), Buffer.from(marker)].entries()) {
    if (offset === 3) appender.checkpoint();
    writeChecksum(batch);
    stampBatch(batch, offset, 0);
    void appender.appendBatch(batch, 1000, 'os');
  }
  return entries;
}

/** As `storage verify` reads the ledger, and then as a broker recovers it. */
async function readLedger(entries: readonly Buffer[]): Promise<boolean> {
  const summary = { ledgerId: 1, baseOffset: 0, createdAtMs: 0, open: true, entryCount: 0, totals: emptyTotals(0) };
  const check = new LedgerCheck({ ledgerId: 1, summary, mayBeCompressed: true, strays: new StrayLosses() });
  for (const [entry, bytes] of entries.entries()) check.take(entry, bytes, { file: '' });
  check.finish();
  const store = { read: async (_, range) => entries.slice(range.firstEntry, range.lastEntry + 1) } as LedgerStore;
  await loadLedgerState(store, { ...summary, entryCount: entries.length }).catch((cause: unknown) => {
    throw check.isDamaged ? cause : new Error('a broker refuses a ledger that verify has passed', { cause });
  });
  return !check.isDamaged;
}

function entryCases(entries: readonly Buffer[]): Case[] {
  return entries.map((sample, index) => ({
    sample,
    parse: (input) => readLedger(entries.with(index, input)),
    mend(input) {
      const isWholeBatch = input[1] === EntryKind.batch && input.length >= ENVELOPE_BYTES + BATCH_HEADER_BYTES;
      if (isWholeBatch) writeChecksum(input.subarray(ENVELOPE_BYTES));
      return input;
    },
  }));
}

function stateCases(): Case[] {
  const offset = {
    topicId: 't',
    partition: 0,
    offset: 5,
    leaderEpoch: 1,
    logEpoch: 1,
    metadata: 'm',
    committedAtMs: 1,
    expiresAtMs: -1,
  };
  const profile = { protocols: [{ name: 'range', metadata: Buffer.from('subscription') }] };
  const group = { generation: 2, members: [{ id: 'member', profile, assignment: Buffer.from('partitions') }] };
  const member = { epoch: 1, target: [{ topicId: 't', partitions: [0, 1] }], assigned: [], revoking: [] };
  const transaction = initProducer(undefined, { timeoutMs: 1000, from: null, spareProducerId: 7 }, 1) as Transaction;
  const cursor = encodeCursorRecord({
    epoch: 1,
    deliveryLimit: 9000,
    acknowledged: [
      [0, 5],
      [70, 900],
    ],
    deliveryCounts: [[6, 2]],
  });
  const changes: [state: string, change: StateChange][] = [
    ['cursors', { key: 'log/0/queue', value: cursor }],
    ['protocol-amqp-expiry', { key: 'queue', value: encodeNumbers([1, 1_700_000_000_000]) }],
    [
      'protocol-native-producers',
      { key: 't/0/sequences', value: Buffer.from('{"scanFrom":0,"producers":[["p","4",1]]}') },
    ],
    ['protocol-groups', putOffset('group', offset)],
    ['protocol-groups', putPendingOffset('group', { producerId: 7, sequence: 0, offset })],
    ['protocol-groups', putClassicGroup('group', group as never, 1)],
    ['protocol-groups', { key: 'member/bQ/group', value: Buffer.from(`\x01${JSON.stringify(member)}`) }],
    ['protocol-transactions', recordOf('id', { ...transaction, partitions: new Map([['t', new Set([0])]]) })],
  ];
  const state = new StoredState();
  return changes.map(([name, { key, value }]) => ({
    sample: value as Buffer,
    parse: (input) => state.read(`state-${name}-0`, { key: Buffer.from(key), value: input, offset: 0 }),
  }));
}

function manifestCase(dice: Dice): Case {
  const paths = ['metadata/data.mdb', 'ledgers/checkpoint', 'journal/000000000001.journal'];
  const files = paths.map((path) => ({ path, bytes: dice.below(1e6), sha256: dice.bytes(4).toString('hex') }));
  return {
    sample: encodeManifest({ dataFormat: 1, startedAt: new Date(0).toISOString(), damageCount: 0, files }),
    parse(input) {
      const outside = decodeManifest(input, 'manifest.json').files.find(({ path }) => /\.\.|^\/|\\|\0/.test(path));
      if (outside) throw new Error(`a restore would write to ${outside.path}`);
    },
    mend(input) {
      try {
        const stored = JSON.parse(input.toString());
        const sha256 = createHash('sha256').update(JSON.stringify(stored.content)).digest('hex');
        return Buffer.from(JSON.stringify({ ...stored, sha256 }));
      } catch {
        return input;
      }
    },
  };
}

export const open: OpenTarget = (dice) => {
  const manifest = manifestCase(dice);
  const fragments = entryCases(ledgerEntries(70)).filter((_, index) => index % 2 === 0);
  const cases = [...entryCases(ledgerEntries(1000)), ...fragments, ...stateCases(), manifest, manifest];
  return {
    // The first byte says which case the rest is.
    samples: cases.map(({ sample }, index) => Buffer.concat([Buffer.of(index), sample])),
    mutate(sample, dice) {
      const [bytes, { mend }] = [mutateBytes(sample.subarray(1), dice), cases[sample[0]]];
      return Buffer.concat([sample.subarray(0, 1), mend && dice.chance(80) ? mend(bytes) : bytes]);
    },
    parse: (input) => cases[input[0]].parse(input.subarray(1)),
    isRefusal: (error) => isStorageError(error, 'CORRUPT') || isStorageError(error, 'NEWER_FORMAT'),
  };
};
