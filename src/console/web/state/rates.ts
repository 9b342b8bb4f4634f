import type { Activity, Traffic } from '../../../admin/types.ts';

const KEPT_SECONDS = 15 * 60;
/** After a longer pause, as in a hidden tab, an average would be drawn as if it had been seen. */
const MAX_STEP_MS = 30_000;

export interface Rates {
  readonly messagesIn: number;
  readonly messagesOut: number;
  readonly bytes: number;
  /** Null if nothing was stored. */
  readonly p99Ms: number | null;
}

export interface Sample {
  /** In seconds since 1970. */
  readonly time: number;
  /** By protocol, or null for a gap. */
  readonly rates: ReadonlyMap<string, Rates> | null;
}

export interface History {
  readonly latest: Activity;
  readonly samples: readonly Sample[];
}

/** Takes the values in a bucket to be spread evenly. Those above the last bound count as that bound. */
export function percentile(fraction: number, counts: readonly number[], bounds: readonly number[]): number | null {
  let rank = fraction * counts.reduce((sum, count) => sum + count, 0);
  for (const [bucket, count] of counts.entries()) {
    if (count > 0 && rank <= count) {
      const low = bounds[bucket - 1] ?? 0;
      return low + ((bounds[bucket] ?? low) - low) * (rank / count);
    }
    rank -= count;
  }
  return null;
}

function ratesOf(now: Traffic, before: Traffic | undefined, seconds: number, bounds: readonly number[]): Rates {
  const perSecond = (total: 'messagesIn' | 'messagesOut' | 'bytesIn' | 'bytesOut'): number =>
    (now[total] - (before?.[total] ?? 0)) / seconds;
  const counts = now.latencyCounts.map((count, bucket) => count - (before?.latencyCounts[bucket] ?? 0));
  return {
    messagesIn: perSecond('messagesIn'),
    messagesOut: perSecond('messagesOut'),
    bytes: perSecond('bytesIn') + perSecond('bytesOut'),
    p99Ms: percentile(0.99, counts, bounds),
  };
}

export function extended(history: History | undefined, latest: Activity, time: number): History {
  if (!history) return { latest, samples: [] };
  const before = history.latest;
  const stepMs = latest.atMs - before.atMs;
  const isComparable = before.series === latest.series && stepMs > 0 && stepMs <= MAX_STEP_MS;
  const entryOf = ([protocol, now]: [string, Traffic]): [string, Rates] => [
    protocol,
    ratesOf(now, before.protocols[protocol], stepMs / 1000, latest.latencyBoundsMs),
  ];
  const rates = isComparable ? new Map(Object.entries(latest.protocols).map(entryOf)) : null;
  const kept = history.samples.filter((sample) => sample.time > time - KEPT_SECONDS && sample.time < time);
  return { latest, samples: [...kept, { time, rates }] };
}
