import type { Cluster } from './client/cluster.ts';
import { CopyFailure } from './client/failure.ts';
import type { Place } from './client/leaders.ts';
import { type Entry, JOURNAL_TOPIC, JournalLog } from './journal-log.ts';
import {
  endOf,
  lastPageOf,
  MAX_RUNS_OUTSIDE_PAGES,
  NO_PROGRESS,
  type Page,
  type Progress,
  translateIn,
} from './progress.ts';

/** Starts every key. Keys name the target's topics by id, so one that is deleted and created again starts afresh. */
const FORMAT = 'v1';

/** What a target topic is a copy of. */
export interface Origin {
  readonly clusterId: string;
  readonly topicId: string;
  /** Every run writes the topic as this producer. */
  readonly producerId: number;
}

/** The last offset that a run gave a group in one partition. It is in the journal before it is committed. */
export interface GivenOffset {
  readonly source: number;
  readonly target: number;
  /** What the group had until then, and still has if the commit never came. */
  readonly replaced: number | null;
}

/** By partition. */
export type GivenOffsets = Readonly<Record<number, GivenOffset>>;

export interface GroupChange {
  readonly groupId: string;
  readonly topicId: string;
  readonly offsets: GivenOffsets;
}

type Value = Origin | Progress | Page | GivenOffsets;

const originKey = (topicId: string): string => `${FORMAT}/topic/${topicId}`;
const partitionKey = ({ topicId, index }: Place): string => `${FORMAT}/partition/${topicId}/${index}`;
const groupKey = (topicId: string, groupId: string): string => `${FORMAT}/group/${topicId}/${groupId}`;
const PAGE_KEY = new RegExp(`^(${FORMAT}/partition/.+)/page/\\d+$`);

/** All that a later run needs to know. It is kept in memory too, except for the contents of pages. */
export class Journal {
  readonly #log: JournalLog | undefined;
  readonly #values = new Map<string, Value>();
  /** For each partition, in order. */
  readonly #pages = new Map<string, { sourceEnd: number; journalOffset: number }[]>();

  private constructor(log: JournalLog | undefined) {
    this.#log = log;
  }

  static async open(target: Cluster, { isReadOnly }: { isReadOnly: boolean }): Promise<Journal> {
    const log = isReadOnly ? JournalLog.forReading(target) : await JournalLog.takeOver(target);
    const journal = new Journal(log);
    for await (const { key, value, offset } of log?.readAll() ?? []) {
      if (!String(key).startsWith(`${FORMAT}/`)) {
        throw new CopyFailure('conflict', `${JOURNAL_TOPIC} holds something else, or a newer Headrace's progress`);
      }
      journal.#remember(String(key), JSON.parse(String(value)), offset);
    }
    return journal;
  }

  originOf(targetTopicId: string): Origin | undefined {
    return this.#values.get(originKey(targetTopicId)) as Origin | undefined;
  }

  progressOf(target: Place): Progress {
    return (this.#values.get(partitionKey(target)) as Progress | undefined) ?? NO_PROGRESS;
  }

  offsetsGivenTo(groupId: string, targetTopicId: string): GivenOffsets {
    return (this.#values.get(groupKey(targetTopicId, groupId)) as GivenOffsets | undefined) ?? {};
  }

  /** The target offset of the first copied record at or after `sourceOffset`, or the target's end if there is none. */
  async translate(target: Place, sourceOffset: number): Promise<number> {
    const page = this.#pages.get(partitionKey(target))?.find(({ sourceEnd }) => sourceEnd > sourceOffset);
    if (!page || !this.#log) return translateIn(lastPageOf(this.progressOf(target)), sourceOffset);
    return translateIn(JSON.parse(await this.#log.readAt(page.journalOffset)), sourceOffset);
  }

  /** For what a later run can work out from the journal and the target's end, and so need not be written. */
  noteProgress(target: Place, progress: Progress): void {
    this.#values.set(partitionKey(target), progress);
  }

  saveOrigins(origins: readonly (readonly [targetTopicId: string, origin: Origin])[]): Promise<void> {
    return this.#save(origins.map(([topicId, origin]) => [originKey(topicId), origin]));
  }

  saveProgress(changes: readonly { target: Place; progress: Progress }[]): Promise<void> {
    const values: [string, Value][] = [];
    for (const { target, progress } of changes) {
      const key = partitionKey(target);
      const page = progress.runs.length > MAX_RUNS_OUTSIDE_PAGES ? lastPageOf(progress) : undefined;
      if (page) values.push([`${key}/page/${page.firstTarget}`, page]);
      values.push([key, page ? { ...progress, runs: [] } : progress]);
    }
    return this.#save(values);
  }

  saveGroups(changes: readonly GroupChange[]): Promise<void> {
    return this.#save(changes.map(({ groupId, topicId, offsets }) => [groupKey(topicId, groupId), offsets]));
  }

  /** Fails if another run has taken over from this one. */
  async checkStillOurs(): Promise<void> {
    if (this.#log?.isWritable) await this.#log.write([]);
  }

  async #save(values: readonly (readonly [string, Value])[]): Promise<void> {
    if (values.length === 0) return;
    if (!this.#log) throw new TypeError('the journal was opened for reading');
    const offsets = await this.#log.write(values.map(([key, value]): Entry => [key, JSON.stringify(value)]));
    for (const [index, [key, value]] of values.entries()) this.#remember(key, value, offsets[index] as number);
  }

  #remember(key: string, value: Value, journalOffset: number): void {
    const owner = PAGE_KEY.exec(key)?.[1];
    if (owner === undefined) {
      this.#values.set(key, value);
      return;
    }
    const pages = this.#pages.get(owner) ?? [];
    pages.push({ sourceEnd: endOf((value as Page).runs), journalOffset });
    this.#pages.set(owner, pages);
  }
}
