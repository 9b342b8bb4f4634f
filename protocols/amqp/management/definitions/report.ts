/** `ignored` changes nothing that clients can see. `unsupported` is left out, and they may. `refused` stops the import. */
export type ItemOutcome = 'applied' | 'ignored' | 'unsupported' | 'refused';

/** What becomes of one entry of a definitions file. */
export interface ImportItem {
  readonly section: string;
  /** Absent for a whole section. */
  readonly index?: number;
  readonly vhost?: string | undefined;
  /** A permission's is its user, and a binding's its destination. */
  readonly name: string;
  readonly source?: string | undefined;
  readonly routingKey?: string | undefined;
  outcome: ItemOutcome;
  /** Why, or what to know about one that is applied. */
  readonly reasons: string[];
}

export interface ImportReport {
  /** False after a dry run, and if any item is refused. The outcomes then say what would have been. */
  readonly imported: boolean;
  readonly items: readonly ImportItem[];
}
