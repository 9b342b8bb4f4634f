/** A disk that is damaged all over would otherwise fill the memory with the report. */
const MAX_LISTED_FINDINGS = 10_000;

export interface Place {
  readonly file: string;
  readonly position?: number;
  readonly bytes?: number;
}

/** Without `last`, the loss is at a log's end and nothing says how far it went. */
export interface LostOffsets {
  readonly first: number;
  readonly last?: number;
}

export interface Finding extends Partial<Place> {
  readonly problem: string;
  readonly key?: string;
  readonly log?: string;
  readonly ledger?: number;
  readonly offsets?: LostOffsets;
}

export class FindingList {
  readonly listed: Finding[] = [];
  count = 0;

  add(finding: Finding): void {
    if (++this.count <= MAX_LISTED_FINDINGS) this.listed.push(finding);
  }
}

export class Findings {
  readonly damage = new FindingList();
  /** What a crash leaves, and the next start clears away. */
  readonly notes = new FindingList();
}

/** Told how far a long piece of work has come. */
export type Progress = (doneBytes: number, totalBytes: number) => void;
