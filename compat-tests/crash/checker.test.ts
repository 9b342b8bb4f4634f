import t from 'tap';
import { checkCommit, checkStream } from './checker.ts';
import { identify, messageBody } from './messages.ts';

const body = (number) => messageBody('q', number);
const check = (bodies, more = {}) =>
  checkStream({ stream: 'q', sentCount: 5, required: [0, 1, 3], found: bodies.map(identify), ...more });

t.test('messages that were never acknowledged may be there or not', async (t) => {
  t.strictSame(check([0, 1, 2, 3, 4].map(body)), []);
  t.strictSame(check([0, 1, 3].map(body)), []);
});

t.test('each kind of fault is caught', async (t) => {
  t.strictSame(check([0, 3].map(body)), ['q: 1 lost (1)']);
  t.strictSame(check([]), ['q: 3 lost (0, 1, 3)']);
  t.strictSame(check([0, 3, 1].map(body)), ['q: 1 out of order (1)']);
  t.strictSame(check([0, 1, 0, 1, 3].map(body)), ['q: 2 duplicated (0, 1)']);
  t.strictSame(check([0, 1, 3, 5].map(body)), ['q: 1 never sent here (5)']);
  t.strictSame(check([body(0), body(1), messageBody('r', 3)]), ['q: 1 never sent here (3)', 'q: 1 lost (3)']);
  t.strictSame(check([0, 1, 2, 3].map(body), { gone: new Set([2]) }), ['q: 1 back after its ack (2)']);
});

t.test('a body that was changed, cut or replaced is damaged', async (t) => {
  t.strictSame(check([body(0), body(1).fill(0, 5, 6), body(3).subarray(0, -1)]), ['q: 2 damaged (1, 3)']);
  t.strictSame(check([body(0), body(1), body(3), null, Buffer.alloc(9)]), ['q: 2 damaged (-1, -1)']);
});

t.test('a committed offset lies between the last acknowledged and the last sent', async (t) => {
  t.strictSame(
    [-1, 6, 7, 8, 9].map((found) => checkCommit('g', 7, 8, found).length),
    [1, 1, 0, 0, 1],
  );
});
