import type { BacklogSummary, Lag, Position } from '../../broker/operations/backlog-source.ts';
import type { PartitionSummary } from '../../broker/operations/topics/topic-operations.ts';
import type { BrokerView } from '../../protocols/handler.ts';

/** Of partitions, of each kind's backlogs, and of each kind's positions. */
export const MAX_ROWS = 20_000;
/** Half of Prometheus's default timeout, so that a slow source costs only its own series. */
export const SOURCE_TIMEOUT_MS = 5000;
export const PARTITIONS = 'partitions';

export interface PlacedBacklog {
  readonly backlog: BacklogSummary;
  readonly position: Position;
}

export interface KindRows {
  readonly backlogs: readonly BacklogSummary[];
  readonly positions: readonly PlacedBacklog[];
  /** Counting those that are left out. */
  readonly backlogCount: number;
  readonly consumerCount: number;
}

export interface SourceOutcome {
  /** A kind of backlog, or `PARTITIONS`. */
  readonly source: string;
  readonly hasFailed: boolean;
  /** How many rows were over the limit. */
  readonly omitted: number;
}

/** What this broker owns. Nothing of it is another's too. */
export interface Gathered {
  readonly partitions: readonly PartitionSummary[];
  readonly kinds: ReadonlyMap<string, KindRows>;
  readonly outcomes: readonly SourceOutcome[];
}

const furtherBehind = (one: Lag, other: Lag): number => other.seconds - one.seconds || other.messages - one.messages;

/** Over the limit it keeps those that come first in `order`, which are the ones that alerts are about. */
function limited<Row>(rows: readonly Row[], order: (one: Row, other: Row) => number): readonly Row[] {
  return rows.length > MAX_ROWS ? rows.toSorted(order).slice(0, MAX_ROWS) : rows;
}

/** Asks the topics and every backlog source for their rows. */
export class Gatherer {
  readonly #broker: BrokerView;
  /** By source. A listing that is late serves the next scrape, so that they do not pile up. */
  readonly #underWay = new Map<string, Promise<unknown[] | undefined>>();

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  async gather(): Promise<Gathered> {
    const { operations, topics } = this.#broker;
    const kinds = new Map<string, KindRows>();
    const gatherKind = async (kind: string): Promise<SourceOutcome> => {
      const all = await this.#ask(kind, async () => {
        const source = await operations.backlogs.get(kind);
        return source?.list('broker', { localOnly: true }) ?? [];
      });
      if (!all) return { source: kind, hasFailed: true, omitted: 0 };
      const placed = all.flatMap((backlog) => backlog.positions.map((position) => ({ backlog, position })));
      const backlogs = limited(all, furtherBehind);
      const positions = limited(placed, (one, other) => furtherBehind(one.position, other.position));
      const consumerCount = all.reduce((sum, { consumers }) => sum + consumers, 0);
      kinds.set(kind, { backlogs, positions, backlogCount: all.length, consumerCount });
      const omitted = all.length - backlogs.length + placed.length - positions.length;
      return { source: kind, hasFailed: false, omitted };
    };
    const [all, outcomes] = await Promise.all([
      this.#ask(PARTITIONS, async () => (await operations.topics()).partitions(topics.all(), { localOnly: true })),
      Promise.all(operations.backlogs.kinds.map(gatherKind)),
    ]);
    const partitions = limited(all ?? [], (one, other) => other.bytes - one.bytes);
    const omitted = (all?.length ?? 0) - partitions.length;
    return { partitions, kinds, outcomes: [{ source: PARTITIONS, hasFailed: !all, omitted }, ...outcomes] };
  }

  /** Undefined if the source fails or is late, which is logged. */
  #ask<Row>(source: string, list: () => Promise<Row[]>): Promise<Row[] | undefined> {
    const { livenessClock, logger } = this.#broker;
    const start = (): Promise<Row[] | undefined> =>
      list()
        .catch((err: unknown) => void logger.warn({ source, err }, 'could not gather metrics'))
        .finally(() => this.#underWay.delete(source));
    const listing = (this.#underWay.get(source) as Promise<Row[] | undefined> | undefined) ?? start();
    this.#underWay.set(source, listing);
    return new Promise((resolve) => {
      const timer = livenessClock.setTimer(SOURCE_TIMEOUT_MS, () => {
        logger.warn({ source, timeoutMs: SOURCE_TIMEOUT_MS }, 'a scrape went without metrics that took too long');
        resolve(undefined);
      });
      void listing.then(resolve).finally(() => timer.cancel());
    });
  }
}
