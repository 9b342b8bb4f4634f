import { createRequire } from 'node:module';

/** V8 then chooses, and lets the heap grow to as much as four times what its last full collection left. */
const LEFT_TO_V8 = 0;
/** Of the garbage allowed. Well below 1, since a setting takes effect only at the collection after the one that chose it. */
const SMALL_HEAP_SHARE = 2 / 3;
/** Each full collection takes time in proportion to the heap, so they must not come much closer than this. */
const MIN_GROWTH_PERCENT = 25;
/** Each change makes V8 refuse the bytecode that was cached under other flags, so there are few steps. */
const STEP_PERCENT = 25;

/** A small heap is left to V8, because collecting it sooner saves little and slows a busy broker down. */
export function growthPercent(liveBytes: number, garbageBytes: number): number {
  if (liveBytes < garbageBytes * SMALL_HEAP_SHARE) return LEFT_TO_V8;
  return Math.max(MIN_GROWTH_PERCENT, STEP_PERCENT * Math.floor((100 * garbageBytes) / liveBytes / STEP_PERCENT));
}

let currentPercent = LEFT_TO_V8;
/** Calls back after each full collection, for as long as it is given an object to watch that nobody holds. */
const collections = new FinalizationRegistry<number>((garbageBytes) => {
  const v8 = createRequire(import.meta.url)('node:v8') as typeof import('node:v8');
  const oldSpaces = v8.getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new_'));
  const liveBytes = oldSpaces.reduce((sum, space) => sum + space.space_used_size, 0);
  const percent = growthPercent(liveBytes, garbageBytes);
  if (percent !== currentPercent) v8.setFlagsFromString(`--heap-growing-percent=${percent}`);
  currentPercent = percent;
  collections.register({}, garbageBytes);
});

/**
 * Has V8 collect a large heap once it holds about `garbageBytes` of garbage. The setting is the whole process's, so it is
 * for a broker that has the process to itself, and gives way to the same flag on Node's command line.
 */
export function limitHeapGrowth(garbageBytes: number): void {
  if (!process.execArgv.some((flag) => /^--heap[-_]growing/.test(flag))) collections.register({}, garbageBytes);
}
