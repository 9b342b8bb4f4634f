import t from 'tap';
import { Gaps } from './gaps.ts';

t.test("a workload's gap is that of its worst stream, ended or not", async (t) => {
  const gaps = new Gaps();
  const see = (f, stream, nowMs, type = 'ok') => gaps.observe({ f, type, process: 'p', stream, value: 'v' }, nowMs);
  for (const nowMs of [0, 10, 20, 30, 40, 50]) see('write', 'w/0', nowMs);
  see('write', 'w/1', 0);
  see('write', 'w/1', 20, 'unknown');
  see('write', 'w/1', 45);
  t.equal(gaps.longestMs('w', 'acknowledgements', 50), 45);
  t.notOk(gaps.isFlowing(['w'], 0), 'nothing was delivered');

  see('read', 'w/0', 48);
  t.ok(gaps.isFlowing(['w'], 40));
  t.notOk(gaps.isFlowing(['w'], 46));
  gaps.reset();
  t.equal(gaps.longestMs('w', 'acknowledgements', 60), 15);
});
