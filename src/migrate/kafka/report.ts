/** Beyond this many, problems are only counted. */
const MAX_PROBLEMS = 1000;

export interface TopicReport {
  readonly name: string;
  readonly partitions: number;
  /** `behind`: the source has more by now, or a transaction open. `planned`: in a dry run. */
  readonly status: 'copied' | 'behind' | 'failed' | 'planned';
  /** In all runs together. */
  readonly records: number;
  readonly recordsThisRun: number;
  /** Source offsets still to read. Not all need be records. */
  readonly offsetsLeft: number;
  /** Whether each record, and the end, has the offset that it has in the source. */
  readonly hasSameOffsets: boolean;
  readonly configs: Readonly<Record<string, string>>;
  readonly detail?: string | undefined;
}

export interface GroupReport {
  readonly id: string;
  /** `behind`: it may yet commit in the source. `moved`: it has run on Headrace, and was left alone. */
  readonly status: 'copied' | 'behind' | 'moved' | 'failed' | 'planned';
  /** `target` is what the group has in Headrace. */
  readonly offsets: readonly { topic: string; partition: number; source: number; target: number | null }[];
  readonly detail?: string | undefined;
}

export interface Omission {
  readonly kind: 'topic' | 'config' | 'group' | 'acls' | 'users' | 'quotas' | 'timestamps';
  readonly name: string;
  readonly reason: string;
}

export interface CopyReport {
  readonly dryRun: boolean;
  /** Nothing failed and nothing is behind, so clients can move. After a dry run: nothing stands in the way. */
  readonly isComplete: boolean;
  readonly topics: readonly TopicReport[];
  readonly groups: readonly GroupReport[];
  readonly notCopied: readonly Omission[];
  readonly problems: readonly string[];
}

/** What a run comes across that belongs to no topic's or group's status. */
export class Findings {
  /** For what the operator should not have to wait for the report to learn. */
  readonly announce: (line: string) => void;
  readonly #omissions = new Map<string, Omission>();
  readonly #problems = new Set<string>();
  #unlistedProblems = 0;

  constructor(announce: (line: string) => void) {
    this.announce = announce;
  }

  get omissions(): Omission[] {
    return [...this.#omissions.values()];
  }

  get problems(): string[] {
    return [...this.#problems, ...(this.#unlistedProblems > 0 ? [`and ${this.#unlistedProblems} more`] : [])];
  }

  omit(kind: Omission['kind'], name: string, reason: string): void {
    this.#omissions.set(`${kind}/${name}`, { kind, name, reason });
  }

  addProblem(problem: string): void {
    if (this.#problems.has(problem)) return;
    if (this.#problems.size < MAX_PROBLEMS) this.#problems.add(problem);
    else this.#unlistedProblems++;
  }
}
