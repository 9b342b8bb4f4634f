/**
 * How far one partition has been copied, and which source offset each copied record had. The target's offsets count
 * up from 0 without a gap, so the source offsets in order are the whole map.
 */

/** Records with consecutive offsets in the source. */
export type Run = readonly [firstOffset: number, count: number];

/** A batch that was about to be written at the target's end. It is in the journal before it is sent. */
export interface Attempt {
  readonly runs: readonly Run[];
  /** The source offset to go on from, if this is the batch that was stored. */
  readonly next: number;
  /** Of the batch, uncompressed. */
  readonly checksum: number;
}

export interface Progress {
  /** The records known to be in the target, which is also its next offset. */
  readonly copied: number;
  /** Every committed record below this source offset is among them. Null until the partition is first read. */
  readonly next: number | null;
  /** Of the last records. Those before are in pages. */
  readonly runs: readonly Run[];
  /** At most one of them can be stored. There are several only if runs were killed or replaced at this point. */
  readonly attempts: readonly Attempt[];
}

/** A finished part of the map. It is written once, and read back only for a group whose offset lies in it. */
export interface Page {
  readonly firstTarget: number;
  readonly runs: readonly Run[];
}

export const NO_PROGRESS: Progress = { copied: 0, next: null, runs: [], attempts: [] };
/** A partition's progress is written whole for each batch, so it is kept short. */
export const MAX_RUNS_OUTSIDE_PAGES = 128;

export function countOf(runs: readonly Run[]): number {
  return runs.reduce((sum, [, count]) => sum + count, 0);
}

/** The source offset after the last run. */
export function endOf(runs: readonly Run[]): number {
  const [firstOffset, count] = runs.at(-1) ?? [0, 0];
  return firstOffset + count;
}

export function appendRun(runs: Run[], run: Run): void {
  const last = runs.at(-1);
  if (last && endOf(runs) === run[0]) runs[runs.length - 1] = [last[0], last[1] + run[1]];
  else runs.push(run);
}

export function withAttempt(progress: Progress, attempt: Attempt): Progress {
  const others = progress.attempts.filter(({ runs }) => String(runs) !== String(attempt.runs));
  return { ...progress, attempts: [...others, attempt] };
}

export function afterStoring(progress: Progress, attempt: Attempt): Progress {
  const runs = [...progress.runs];
  for (const run of attempt.runs) appendRun(runs, run);
  return { copied: progress.copied + countOf(attempt.runs), next: attempt.next, runs, attempts: [] };
}

export function lastPageOf({ copied, runs }: Progress): Page {
  return { firstTarget: copied - countOf(runs), runs };
}

/** The target offset of the first record at or after `sourceOffset`, given that earlier pages have none. */
export function translateIn({ firstTarget, runs }: Page, sourceOffset: number): number {
  let target = firstTarget;
  for (const [firstOffset, count] of runs) target += Math.max(0, Math.min(count, sourceOffset - firstOffset));
  return target;
}
