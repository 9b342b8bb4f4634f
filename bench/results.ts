// The raw figures of a benchmark, as plain data, so that a run can be saved, continued and reported again.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { BrokerName } from './brokers.ts';
import type { Settings } from './options.ts';
import type { Durability, Protocol, Sample } from './workload.ts';

/** Names by which `--again` finds the parts that are not rows. */
const FOOTPRINT_NAME = 'Start and idle';
const GROWTH_NAME = 'Growth';

export type Fact = [name: string, value: string];

export interface RunKey {
  row: string;
  broker: BrokerName;
  round: number;
}

export type Outcome = { sample: Sample } | { failure: string };

export interface ProcessKey {
  broker: BrokerName;
  protocol: Protocol;
  durability: Durability;
  round: number;
}

export interface Footprint {
  startMs: number;
  idleResidentBytes: number;
}

export interface Growth {
  markdown: string;
  met: boolean;
}

/** One invocation that measured something. */
export interface Sitting {
  startedAt: string;
  revision: string;
  /** What it threw away in order to measure it again. */
  replaced: string[];
}

export interface Results {
  settings: Settings;
  facts: Fact[];
  sittings: Sitting[];
  runs: (RunKey & Outcome)[];
  footprints: (ProcessKey & Footprint)[];
  growth?: Growth;
}

export function emptyResults(settings: Settings): Results {
  return { settings, facts: [], sittings: [], runs: [], footprints: [] };
}

export function loadJson<T>(file: string): T | undefined {
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

/** A process that is killed while saving leaves the earlier file whole. */
export function saveJson(file: string, value: unknown): void {
  writeFileSync(`${file}.new`, JSON.stringify(value), { flush: true });
  renameSync(`${file}.new`, file);
}

/** A failure counts, so that continuing a run cannot quietly replace it with a success. */
export function hasRun({ runs }: Results, key: RunKey): boolean {
  return runs.some(({ row, broker, round }) => row === key.row && broker === key.broker && round === key.round);
}

export function hasFootprint({ footprints }: Results, key: ProcessKey): boolean {
  const fields = ['broker', 'protocol', 'durability', 'round'] as const;
  return footprints.some((footprint) => fields.every((field) => footprint[field] === key[field]));
}

export function samplesOf({ runs }: Results, row: string, broker: BrokerName): Sample[] {
  return runs.flatMap((run) => (run.row === row && run.broker === broker && 'sample' in run ? [run.sample] : []));
}

export function footprintsOf({ footprints }: Results, protocol: Protocol, broker: BrokerName): Footprint[] {
  return footprints.filter((footprint) => footprint.protocol === protocol && footprint.broker === broker);
}

export function failures({ runs }: Results): (RunKey & { failure: string })[] {
  return runs.filter((run) => 'failure' in run);
}

/** Removes whatever has a matching name, on every broker, and returns the names. */
export function discard(results: Results, pattern: RegExp): string[] {
  const names = [
    ...new Set(results.runs.map(({ row }) => row)),
    ...(results.footprints.length > 0 ? [FOOTPRINT_NAME] : []),
    ...(results.growth ? [GROWTH_NAME] : []),
  ].filter((name) => pattern.test(name));
  results.runs = results.runs.filter(({ row }) => !names.includes(row));
  if (names.includes(FOOTPRINT_NAME)) results.footprints = [];
  if (names.includes(GROWTH_NAME)) results.growth = undefined;
  return names;
}
