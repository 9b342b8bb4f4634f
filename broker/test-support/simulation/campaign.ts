import { crc32c } from '../../../storage/checksum/crc32c.ts';
import { Tally } from '../../../storage/ledger/test-support/simulated-disk.ts';
import { TARGETS } from './faults.ts';
import { simulate } from './simulation.ts';

/** A run of many seeds that misses one of these has not tested what it claims to. */
export const COVERAGE = [
  ...['kill', 'power cut', 'clean stop', 'crash while recovering', 'crash while running', 'crash while stopping'],
  ...['dropped write', 'torn write', 'reordered write', 'dropped name', 'reordered name'],
  ...['EIO', 'failed sync', 'ENOSPC', 'start on a full disk', 'recovery from a full disk', 'bit rot reported'],
  ...['rollover', 'rollover cut short', 'retention', 'records deleted', 'queue space reclaimed'],
  ...['compaction', 'compaction cut short', 'tombstone removed', 'state log compaction'],
  ...['cursor snapshot loaded', 'cursor delta loaded'],
  ...TARGETS.map((target) => `struck ${target}`),
];

/** Runs one seed after another, and adds up what they covered. */
export class Campaign {
  nextSeed: number;
  /** Of all its runs. */
  fingerprint = 0;
  readonly tally = new Tally();

  constructor(firstSeed: number) {
    this.nextSeed = firstSeed;
  }

  get crashes(): number {
    return this.tally.counts.crash ?? 0;
  }

  get unreached(): string[] {
    return COVERAGE.filter((name) => !this.tally.counts[name]);
  }

  /** Throws if a promise is broken. */
  async runNext(): Promise<void> {
    const { counts, fingerprint } = await simulate(this.nextSeed++);
    for (const [name, count] of Object.entries(counts)) this.tally.add(name, count);
    this.fingerprint = crc32c(Buffer.from(`${fingerprint}`), this.fingerprint);
  }
}
