const MIB = 1024 * 1024;

export interface Sample {
  /** In use after a full collection. Compiled code is left out, since V8 goes on adding to it for many minutes. */
  readonly heapBytes: number;
  /** Buffers, which lie outside the heap. */
  readonly externalBytes: number;
  readonly residentBytes: number;
  readonly descriptors: number;
  readonly diskBytes: number;
}

export type Measure = keyof Sample;

/** How far the end may lie above the baseline, however long the run. So a longer run finds a slower leak. */
export const ALLOWANCES: Sample = {
  heapBytes: 2 * MIB,
  externalBytes: 8 * MIB,
  residentBytes: 32 * MIB,
  descriptors: 8,
  diskBytes: 64 * MIB,
};

const MIN_SAMPLES = 9;

export interface Finding {
  readonly measure: Measure;
  readonly baseline: number;
  readonly end: number;
  readonly isFlat: boolean;
}

/** The samples from which the baseline and the end are taken. The first third is for caches and the compiler to warm up. */
export function windowsOf(sampleCount: number): Record<'baseline' | 'end', [from: number, to: number]> {
  const [warmUp, width] = [Math.ceil(sampleCount / 3), Math.max(3, Math.floor(sampleCount / 6))];
  return { baseline: [warmUp, warmUp + width], end: [sampleCount - width, sampleCount] };
}

/** Medians, so that a file that is about to be deleted or a passing burst decides nothing. */
export function judge(samples: readonly Sample[]): Finding[] {
  if (samples.length < MIN_SAMPLES) throw new RangeError(`a verdict needs ${MIN_SAMPLES} samples`);
  const windows = windowsOf(samples.length);
  return (Object.keys(ALLOWANCES) as Measure[]).map((measure) => {
    const values = samples.map((sample) => sample[measure]);
    const [baseline, end] = [median(values.slice(...windows.baseline)), median(values.slice(...windows.end))];
    return { measure, baseline, end, isFlat: end - baseline <= ALLOWANCES[measure] };
  });
}

function median(values: number[]): number {
  return values.sort((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}
