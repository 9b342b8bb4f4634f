import t from 'tap';
import { extended, percentile } from './rates.ts';

const activity = (atMs: number, messagesIn: number, series = 'one') => ({
  atMs,
  series,
  latencyBoundsMs: [1, 11],
  problems: [],
  protocols: {
    kafka: {
      messagesIn,
      messagesOut: 0,
      bytesIn: 10 * messagesIn,
      bytesOut: 0,
      latencySumMs: 0,
      latencyCounts: [9000, messagesIn, 0],
    },
  },
});

t.test('rates and latencies are of the last step alone', async (t) => {
  const { samples } = extended(extended(undefined, activity(0, 500), 0), activity(2000, 700), 2);
  t.same(samples[0]?.rates?.get('kafka'), { messagesIn: 100, messagesOut: 0, bytes: 1000, p99Ms: 10.9 });
});

t.test('a restart or a long pause leaves a gap, and old samples go', async (t) => {
  const first = extended(undefined, activity(0, 500), 0);
  t.equal(extended(first, activity(2000, 3, 'two'), 2).samples[0]?.rates, null);
  const later = extended(extended(first, activity(2000, 600), 2), activity(3_600_000, 900), 3600);
  t.same(later.samples, [{ time: 3600, rates: null }]);
});

t.test('a percentile of nothing is unknown, and one beyond the buckets is the last bound', async (t) => {
  t.equal(percentile(0.99, [0, 0, 0], [1, 11]), null);
  t.equal(percentile(0.99, [1, 0, 5], [1, 11]), 11);
});
