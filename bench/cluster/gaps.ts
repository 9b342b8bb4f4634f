import { type Operation, workloadOf } from '../../compat-tests/cluster/faults/history.ts';

export type Flow = 'acknowledgements' | 'deliveries';

const FLOWS: Partial<Record<Operation['f'], Flow>> = {
  write: 'acknowledgements',
  publish: 'acknowledgements',
  read: 'deliveries',
  deliver: 'deliveries',
};

interface Track {
  workload: string;
  flow: Flow;
  lastMs: number;
  longestMs: number;
}

/** The longest silence of each stream. A workload's is that of its worst stream, since the others would hide it. */
export class Gaps {
  readonly #tracks = new Map<string, Track>();

  observe(operation: Operation, nowMs: number): void {
    const flow = FLOWS[operation.f];
    if (!flow || operation.type !== 'ok' || !('stream' in operation)) return;
    const key = `${operation.stream} ${flow}`;
    const track = this.#tracks.get(key) ?? {
      workload: workloadOf(operation.stream),
      flow,
      lastMs: nowMs,
      longestMs: 0,
    };
    this.#tracks.set(key, { ...track, lastMs: nowMs, longestMs: Math.max(track.longestMs, nowMs - track.lastMs) });
  }

  reset(): void {
    for (const track of this.#tracks.values()) track.longestMs = 0;
  }

  /** Whether each of these workloads has both flows, and no stream has been silent since `sinceMs`. */
  isFlowing(workloads: readonly string[], sinceMs: number): boolean {
    const tracks = [...this.#tracks.values()];
    const hasBoth = (name: string): boolean =>
      new Set(tracks.filter(({ workload }) => workload === name).map(({ flow }) => flow)).size === 2;
    return workloads.every(hasBoth) && tracks.every(({ lastMs }) => lastMs > sinceMs);
  }

  /** A silence that has not ended counts up to now. */
  longestMs(workload: string, flow: Flow, nowMs: number): number {
    const tracks = [...this.#tracks.values()].filter((track) => track.workload === workload && track.flow === flow);
    return Math.max(...tracks.map(({ lastMs, longestMs }) => Math.max(longestMs, nowMs - lastMs)));
  }
}
