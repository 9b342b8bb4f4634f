import t from 'tap';
import { ErrorCode } from '../error-codes.ts';
import { MAX_GROUPS_PER_TRANSACTION, MAX_PARTITIONS_PER_TRANSACTION, TRANSACTIONAL_ID_EXPIRY_MS } from './limits.ts';
import { readRecord, recordOf } from './records.ts';
import {
  addParticipants,
  checkWrite,
  complete,
  endTransaction,
  fence,
  hasExpired,
  initProducer,
  MAX_PRODUCER_EPOCH,
  NEEDS_PRODUCER_ID,
  NO_PARTICIPANTS,
} from './transaction.ts';

const at = (producerEpoch, producerId = 7) => ({ producerId, producerEpoch });
const init = (current, from = null, spareProducerId = undefined) =>
  initProducer(current, { timeoutMs: 1000, from, spareProducerId }, 1);
const partitions = (...indexes) => ({ ...NO_PARTICIPANTS, partitions: new Map([['topic', new Set(indexes)]]) });
const target = (partition) => ({ topicId: 'topic', partition });
const refused = (name) => ({ errorCode: ErrorCode[name] });

const empty = init(undefined, null, 7);
const open = addParticipants(empty, at(0), partitions(0), 2);
const committing = endTransaction(open, at(0), true, 3);
const aborting = endTransaction(open, at(0), false, 3);
const [committed, aborted] = [complete(committing, 4), complete(aborting, 4)];

t.test('each state has its answer to each request', async (t) => {
  const [busy, invalid] = [ErrorCode.ConcurrentTransactions, ErrorCode.InvalidTxnState];
  const table = [
    // From, then: init, add, commit, abort, write.
    [empty, 'Empty', 'Ongoing', invalid, invalid, invalid],
    [open, 'PrepareAbort', 'Ongoing', 'PrepareCommit', 'PrepareAbort', undefined],
    [committing, busy, busy, busy, invalid, invalid],
    [aborting, busy, busy, invalid, busy, invalid],
    [committed, 'Empty', 'Ongoing', 'CompleteCommit', invalid, invalid],
    [aborted, 'Empty', 'Ongoing', invalid, 'CompleteAbort', invalid],
  ];
  for (const [from, ...expected] of table) {
    const outcomes = [
      init(from),
      addParticipants(from, at(0), partitions(1), 5),
      endTransaction(from, at(0), true, 5),
      endTransaction(from, at(0), false, 5),
      checkWrite(from, at(0), target(0)),
    ];
    const answers = outcomes.map((outcome) => outcome?.state ?? outcome?.errorCode);
    t.strictSame(answers, expected, from.state);
  }
});

t.test('a transaction grows without restarting its clock, and the next starts empty', async (t) => {
  const grown = addParticipants(open, at(0), partitions(1), 9);
  t.has(grown, { startedAtMs: 2, updatedAtMs: 9 });
  t.strictSame(grown.partitions, partitions(0, 1).partitions);
  t.equal(addParticipants(grown, at(0), partitions(1), 10), grown, 'a repeat stores nothing');
  const next = addParticipants(committed, at(0), partitions(1), 9);
  t.equal(next.startedAtMs, 9);
  t.has(checkWrite(next, at(0), target(0)), refused('InvalidTxnState'));
  t.has(checkWrite(next, at(0), { groupId: 'g' }), refused('InvalidTxnState'));
});

t.test('a bump may be repeated until its epoch is used or another producer starts', async (t) => {
  const bumped = init(empty, at(0));
  t.has(bumped, at(1));
  t.has(init(bumped, at(0)), at(1));
  t.has(init(addParticipants(bumped, at(1), partitions(0), 5), at(0)), refused('ProducerFenced'));
  t.has(init(init(bumped), at(0)), refused('ProducerFenced'));
  t.has(init(init(bumped), at(1)), refused('ProducerFenced'));
  t.has(init(complete(init(open, at(0)), 5), at(0)), { state: 'Empty', ...at(1) }, 'with a transaction open');
  t.has(init(complete(fence(open, 5), 5), at(0)), refused('ProducerFenced'), 'after a timeout');
});

t.test('the last epoch leads to a new producer id, and leaves room to fence', async (t) => {
  const last = at(MAX_PRODUCER_EPOCH);
  t.equal(init({ ...empty, ...last }), NEEDS_PRODUCER_ID);
  const rotated = init({ ...empty, ...last }, last, 8);
  t.has(rotated, at(0, 8));
  t.has(init(rotated, last), at(0, 8), 'a repeat');
  const fenced = complete(init({ ...open, ...last }, last), 5);
  t.has(fenced, at(0x7fff));
  t.has(addParticipants(fenced, at(0x7fff), partitions(0), 6), refused('ProducerFenced'));
  t.has(init(fenced, last, 8), at(0, 8));
});

t.test('a transaction has bounds', async (t) => {
  const indexes = new Set(Array(MAX_PARTITIONS_PER_TRANSACTION).keys());
  const wide = { ...NO_PARTICIPANTS, partitions: new Map([['other', indexes]]) };
  t.equal(addParticipants(empty, at(0), wide, 2).state, 'Ongoing');
  t.has(addParticipants(open, at(0), wide, 2), refused('PolicyViolation'));
  const groups = new Set(Array.from({ length: MAX_GROUPS_PER_TRANSACTION + 1 }, (_, index) => `${index}`));
  t.has(addParticipants(open, at(0), { ...NO_PARTICIPANTS, groups }, 2), refused('PolicyViolation'));
});

t.test('only an id at rest expires', async (t) => {
  const states = [empty, open, committing, aborting, committed, aborted];
  const expired = states.filter((state) => hasExpired(state, TRANSACTIONAL_ID_EXPIRY_MS + 4));
  t.strictSame(expired, [empty, committed, aborted]);
  t.notOk(hasExpired(committed, TRANSACTIONAL_ID_EXPIRY_MS + 3));
});

t.test('records keep their format, and one that cannot be read is refused', async (t) => {
  const json = `{"partitions":[["topic",[0]]],"groups":["g"],"state":"Ongoing","producerId":7,"producerEpoch":0,\
"bumpedFrom":null,"timeoutMs":1000,"startedAtMs":2,"updatedAtMs":2}`;
  const state = { ...open, groups: new Set(['g']) };
  t.strictSame(readRecord('id', Buffer.from(`\x01${json}`)), { ...state, serial: 0 });
  t.strictSame(readRecord('id', recordOf('id', state).value), state);
  t.throws(() => readRecord('id', Buffer.from(`\x02${json}`)), { code: 'NEWER_FORMAT' });
  t.throws(() => readRecord('id', Buffer.from('\x01{}')), { code: 'CORRUPT' });
});
