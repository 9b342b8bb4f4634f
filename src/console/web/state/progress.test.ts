import t from 'tap';
import { ProgressWatch } from './progress.ts';

/** The verdicts at 0, 10, 20, 30 and 40 s. */
function verdicts(at: (second: number) => object): string[] {
  const watch = new ProgressWatch();
  const base = { kind: 'queue', scope: '/', name: 'q', state: 'running', consumers: 1, messages: 100, positions: [] };
  return [0, 10, 20, 30, 40].map((second) => watch.look({ ...base, ...at(second) } as never, second * 1000).state);
}

const group = (...positions: { offset: number; seconds: number }[]) => ({
  messages: 50 * positions.length,
  seconds: Math.max(...positions.map(({ seconds }) => seconds)),
  positions: positions.map((position, partition) => ({ topic: 't', partition, messages: 50, ...position })),
});

const STUCK = ['behind', 'stuck', 'stuck', 'stuck', 'stuck'];
const BEHIND = Array(5).fill('behind');

t.test('one partition that stands still is enough, though the others move', async (t) => {
  t.same(
    verdicts((s) => group({ offset: s, seconds: 1 }, { offset: 7, seconds: 600 + s })),
    STUCK,
  );
});

t.test('a reader that is far behind but moving is not stuck', async (t) => {
  t.same(
    verdicts((s) => group({ offset: s, seconds: 600 + s })),
    BEHIND,
  );
  t.same(
    verdicts(() => ({ seconds: 600 })),
    BEHIND,
    'a queue whose oldest message is ever a later one',
  );
  t.same(
    verdicts((s) => ({ seconds: 600 + s, messages: 100 - s })),
    BEHIND,
    'one that drains a burst of one instant',
  );
});

t.test('a queue that only grows is stuck, once its oldest message is old', async (t) => {
  t.same(
    verdicts((s) => ({ seconds: 600 + s, messages: 100 + s })),
    STUCK,
  );
  t.same(
    verdicts((s) => ({ seconds: s })),
    ['flowing', 'flowing', 'flowing', 'stuck', 'stuck'],
  );
});

t.test('a reader that has been seen to move is given longer', async (t) => {
  t.same(
    verdicts((s) => group({ offset: Math.min(s, 10), seconds: 600 + s })),
    [...BEHIND.slice(1), 'stuck'],
  );
});

t.test('a message that waits for its delivery time is not stuck until that has come', async (t) => {
  const waiting = (s: number) => ({ offset: 7, seconds: 600 + s, isDelayed: s < 30 });
  t.same(
    verdicts((s) => group(waiting(s))),
    [...BEHIND.slice(1), 'stuck'],
  );
});

t.test('what nobody reads, and a stream, are not called stuck', async (t) => {
  t.same(
    verdicts((s) => ({ seconds: 600 + s, consumers: 0 })),
    Array(5).fill('unread'),
  );
  t.same(
    verdicts((s) => ({ seconds: 600 + s, isRetention: true })),
    Array(5).fill('stream'),
  );
});
