export interface Endpoints {
  kafka: string;
  amqp: string;
}

/** Work that lives across the broker's deaths, and remembers what the broker promised. */
export interface Load {
  readonly name: string;
  /** Grows with each acknowledgement. */
  readonly progress: number;
  /** Runs once, on a broker that will not be killed meanwhile. */
  prepare?(): Promise<void>;
  /** Works until the first failure, which should be the broker's death. */
  run(): Promise<unknown>;
  /** Runs once, after the last kill. Returns a line for each broken promise. */
  verify(): Promise<string[]>;
  /** What was checked, in a few words. */
  summary(): string;
  close?(): Promise<void>;
}

/** Like `Promise.all`, but no task is still running when it fails. */
export async function allEnded(tasks: Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(tasks)) if (outcome.status === 'rejected') throw outcome.reason;
}
