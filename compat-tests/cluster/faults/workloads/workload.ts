import type { Recorder } from '../history.ts';

/** Each partition hashes into a bundle, so with this many a workload is likely to lean on every broker. */
export const PARTITIONS = 8;
export const WRITE_INTERVAL_MS = 20;
export const RECONNECT_DELAY_MS = 100;
/** A writer holds back while this many of its messages are unanswered. */
export const MAX_UNANSWERED = 1000;

export interface Setting {
  kafka: readonly string[];
  amqp: readonly string[];
  native: string;
  /** Where a topic's readers begin. Only from the earliest offset does a history add up. */
  start: 'earliest' | 'latest';
  /** Of a queue's consumer, whose pace it sets. */
  prefetch: number;
  seed: number;
  record: Recorder;
}

/** Clients that write and read without pause, and reconnect as an application would. */
export interface Workload {
  /** Rejects if a client gives up, which no fault should make it do. It never resolves. */
  failed: Promise<never>;
  /** Stops writing, and reads all that is there. */
  finish(): Promise<void>;
  /** Ends the clients at once. */
  abandon(): Promise<void>;
}

/** `name` is that of the topic or queue, and of the workload in the history. */
export type StartWorkload = (name: string, setting: Setting) => Promise<Workload>;

export function complain({ record }: Setting, process: string, error: unknown): void {
  record({ f: 'error', type: 'fail', process, text: String(error) });
}

/** The `failed` of a workload that is made of these tasks. */
export function firstFailure(tasks: Promise<unknown>[]): Promise<never> {
  const failed = new Promise<never>((_, reject) => Promise.all(tasks).catch(reject));
  failed.catch(() => {});
  return failed;
}
