import t from 'tap';
import { BackgroundPacer } from './background-pacer.ts';

const MB = 1_000_000;

/** Its shares give the time that they would sleep. */
function startPacer() {
  const time = { nowMs: 1000 };
  const sleep = (ms) => ms;
  return { time, pacer: new BackgroundPacer(() => time.nowMs, sleep) };
}

t.test('nothing is held back unless a reader was waiting for a recent append', async (t) => {
  const { time, pacer } = startPacer();
  pacer.noteAppend(1000, false);
  t.same([pacer.isPacing, pacer.share(MB), pacer.share(MB)], [false, undefined, undefined]);
  for (const [appends, liveMs] of [
    [1, 5],
    [3, 15],
    [100, 50],
  ]) {
    for (let count = 0; count < appends; count++) pacer.noteAppend(1000, true);
    time.nowMs += liveMs - 1;
    t.ok(pacer.isPacing);
    time.nowMs += 1;
    t.notOk(pacer.isPacing);
  }
});

t.test('beside live traffic, shares are spaced by their size, up to a longest wait', async (t) => {
  const { time, pacer } = startPacer();
  for (let count = 0; count < 10; count++) pacer.noteAppend(1000, true);
  const shares = (...sizes) => sizes.map((bytes) => pacer.share(bytes));
  t.same(shares(MB / 2, MB / 4, MB / 2, 3 * MB, MB, MB), [undefined, 4, 6, 10, 20, 20]);
  time.nowMs += 40;
  t.same(
    shares(MB / 16, MB / 16, MB / 16),
    [undefined, undefined, 1],
    'short waits add up, and idle time earns nothing',
  );
});

t.test('appends that paced work could not keep up with lift the pacing while they last', async (t) => {
  const { time, pacer } = startPacer();
  const appendForASecond = (bytesPerMs) => {
    for (const endMs = time.nowMs + 1000; time.nowMs < endMs; time.nowMs++) pacer.noteAppend(bytesPerMs, true);
    return pacer.isPacing;
  };
  t.same([24_000, 27_000, 5 * MB, 10_000].map(appendForASecond), [true, false, false, true]);
});
