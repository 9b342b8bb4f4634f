import type { Finding, Note } from '../capacity/scenario.ts';
import type { HeadraceSubject } from '../capacity/subject.ts';

/** `limit` holds at both sizes. */
export interface GrowthFinding extends Finding {
  /** For a cost that must not follow the size: the most that it may be at full size, as a multiple of the tenth's. */
  maxGrowth?: number;
}

export interface RunOptions {
  /** How long the broker is watched while it has nothing to do. */
  idleSeconds: number;
}

/** Played at a tenth of its size and then in full, each time on a new broker. Findings of one title share a row. */
export interface GrowthScenario {
  /** Matched by `--only`. */
  name: string;
  fullSize: number;
  /** The table's heading. */
  title: string;
  /** A column's heading, such as "10,000 topics". */
  sizeTitle(size: number): string;
  /** Flags of `headrace serve`, for a scenario that cannot run on the defaults. The report names them. */
  settings?: string[];
  /** Skips the tenth. */
  fullSizeOnly?: true;
  /** Rejects if a message is lost, damaged or out of order. */
  run(subject: HeadraceSubject, size: number, note: Note<GrowthFinding>, options: RunOptions): Promise<void>;
}
