import t from 'tap';
import { check } from './check.ts';

const stream = 'w/0';
const kinds = (...steps) => [...new Set(check(steps.flat(), {}).map(({ kind }) => kind))].sort();

const send = (value, more = {}) => ({ f: 'write', type: 'invoke', process: 'p', stream, value, ...more });
const answer = (value, offset, more = {}) => send(value, { type: 'ok', offset, ...more });
const write = (value, offset, more = {}) => [send(value, more), answer(value, offset, more)];
const read = (value, offset, more = {}) => {
  return { f: 'read', type: 'ok', process: 'r', stream, value, offset, via: 'reader', ...more };
};
const last = (...values) => values.map((value, offset) => read(value, offset, { process: 'last', via: 'last' }));

t.test('a write whose outcome is unknown may be kept or not', async (t) => {
  const unknown = [send('b'), send('b', { type: 'unknown' })];
  t.strictSame(kinds(write('a', 0), unknown, read('a', 0), last('a', 'b')), []);
  t.strictSame(kinds(write('a', 0), unknown, read('a', 0), last('a')), []);
});

t.test('what was acknowledged or read must be kept', async (t) => {
  t.strictSame(check([...write('a', 0), ...write('b', 1), ...last('a')], {}), [
    { kind: 'lost write', where: stream, detail: 'b was acknowledged' },
  ]);
  t.strictSame(kinds(write('a', undefined)), ['lost write'], 'though no offset was given, and nothing was read');
  t.strictSame(kinds(send('a'), read('a', 0)), ['lost write']);
});

t.test('a value has one offset, and an offset one value', async (t) => {
  t.strictSame(kinds(write('a', 1), last('a', 'a')), ['duplicate']);
  t.strictSame(kinds(write('a', 0), write('b', 0), last('b')), ['lost write', 'two values at one offset']);
  t.strictSame(kinds(send('a'), write('b', 0), read('a', 0), last('b')), ['lost write', 'two values at one offset']);
  t.strictSame(kinds(write('a', 0), last('a', 'b')), ['never written']);
  t.strictSame(kinds(send('a', { stream: 'w/1' }), last('a')), ['never written'], 'in another partition');
});

t.test("writes keep their producer's order and that of real time", async (t) => {
  const other = { process: 'q' };
  t.strictSame(kinds(send('a'), send('b'), last('b', 'a')), ['reordering']);
  t.strictSame(kinds(write('a', 1), write('b', 0, other), last('b', 'a')), ['reordering']);
  t.strictSame(kinds(send('a'), write('b', 0, other), answer('a', 1), last('b', 'a')), [], 'concurrent writes');
});

t.test('a reader neither goes back nor skips, but a subscription may repeat', async (t) => {
  const between = (...reads) => kinds(write('a', 0), write('b', 1), write('c', 2), reads, last('a', 'b', 'c'));
  t.strictSame(between(read('b', 1), read('a', 0)), ['reordering']);
  t.strictSame(between(read('a', 0), read('a', 0)), ['reordering']);
  t.strictSame(between(read('a', 0), read('c', 2)), ['skipped by a reader']);
  t.strictSame(between(read('a', 0), read('a', 0, { via: 'subscription' })), []);
  t.strictSame(between(read('a', 0), read('b', 1), read('b', 1, { process: 'next member' })), []);
});

t.test('transactions', async (t) => {
  const transaction = 't';
  const writes = [...write('a', 0, { transaction }), ...write('b', 1, { transaction })];
  const end = (f, type) => ['invoke', type].map((step) => ({ f, type: step, process: 'p', transaction }));
  t.strictSame(kinds(writes, end('commit', 'ok'), last('a', 'b')), []);
  t.strictSame(kinds(writes, end('abort', 'ok')), []);
  t.strictSame(kinds(writes, end('commit', 'unknown')), []);
  t.strictSame(kinds(writes, end('commit', 'unknown'), last('a', 'b')), []);
  t.strictSame(kinds(writes, end('commit', 'ok')), ['lost write']);
  t.strictSame(kinds(writes, end('commit', 'unknown'), last('a')), ['torn transaction']);
  t.strictSame(kinds(writes, end('abort', 'ok'), last('a', 'b')), ['aborted read']);
  t.strictSame(kinds(writes, end('commit', 'fail'), last('a', 'b')), ['aborted read']);
  t.strictSame(kinds(writes, read('a', 0), end('commit', 'ok'), last('a', 'b')), ['aborted read'], 'read too early');
});

t.test('a committed offset is the last that was stored, or one that may have been', async (t) => {
  const call = (f, type, offset, process = 'm') => ({ f, type, process, stream, offset });
  const store = (offset, type = 'ok') => [call('store-offset', 'invoke', offset), call('store-offset', type, offset)];
  const [ask, get] = [
    call('load-offset', 'invoke', undefined, 'n'),
    (offset) => call('load-offset', 'ok', offset, 'n'),
  ];
  const allowed = (...before) => [-1, 1, 2, 3].filter((offset) => kinds(...before, get(offset)).length === 0);
  t.strictSame(allowed(ask), [-1]);
  t.strictSame(allowed(store(1), store(2), ask), [2]);
  t.strictSame(allowed(store(1), store(2, 'fail'), ask), [1]);
  t.strictSame(allowed(store(1, 'unknown'), store(2), ask), [1, 2]);
  t.strictSame(allowed(store(1), store(2), ask, store(3)), [2, 3]);
  t.strictSame(kinds(ask, get(1), store(1)), ['wrong committed offset']);
});

t.test('queues', async (t) => {
  const call = (f, type, value, more = {}) => ({ f, type, process: 'c', stream, value, ...more });
  const publish = (value, type = 'ok', more = {}) => ['invoke', type].map((step) => call('publish', step, value, more));
  const deliver = (value, redelivered = false) => call('deliver', 'ok', value, { redelivered });
  t.strictSame(kinds(publish('a'), publish('b', 'unknown'), deliver('a')), []);
  t.strictSame(kinds(publish('a'), deliver('a'), call('ack', 'unknown', 'a'), deliver('a', true)), []);
  t.strictSame(kinds(publish('a'), publish('b'), deliver('b'), deliver('a', true)), []);
  t.strictSame(kinds(publish('a'), publish('b', 'ok', { process: 'd' }), deliver('b'), deliver('a')), []);
  t.strictSame(kinds(publish('a'), publish('b'), deliver('a')), ['lost write']);
  t.strictSame(kinds(publish('a'), deliver('a'), deliver('a')), ['duplicate']);
  t.strictSame(kinds(publish('a'), publish('b'), deliver('b'), deliver('a')), ['reordering']);
  t.strictSame(kinds(publish('a'), deliver('a'), call('ack', 'ok', 'a'), deliver('a', true)), ['back after its ack']);
  t.strictSame(kinds(deliver('a')), ['never written']);
});

t.test('a client may complain, but must not have to give up', async (t) => {
  const remark = (f) => ({ f, type: 'fail', process: 'p', text: 'out of order' });
  t.strictSame(kinds(remark('error')), []);
  t.strictSame(kinds(remark('give-up')), ['a client gave up']);
});

t.test('a run in which too little succeeded fails', async (t) => {
  const history = [...write('a', 0), send('b'), ...last('a', 'b')];
  t.strictSame(check(history, { 'w write': 1 }), []);
  t.strictSame(check(history, { 'w write': 2, 'w read': 1 }), [
    { kind: 'too few operations', where: 'w write', detail: '1 succeeded, and 2 must' },
    { kind: 'too few operations', where: 'w read', detail: '0 succeeded, and 1 must' },
  ]);
});
