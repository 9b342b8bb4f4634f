import type { PacedFlow, PacedResult } from './latency-flow.ts';

/** A producer and a consumer, each on a connection of its own, that carry a `PacedFlow`. */
export interface PacedClients {
  /** Sends what the flow has released, as far as the protocol allows. */
  send(): void;
  /** Rejects when a connection or a check fails. It never resolves. */
  readonly failed: Promise<never>;
  close(): Promise<void>;
}

const neverSignalled = new Int32Array(new SharedArrayBuffer(4));

/**
 * Runs a stretch of the flow's schedule. Node's timers count whole milliseconds, which is more than a broker takes, and
 * spinning would take a core from it. So the thread sleeps until the next message is due and then polls its sockets,
 * which means that a delivery is seen up to one interval late.
 */
export function runPaced(flow: PacedFlow, clients: PacedClients, seconds: number): Promise<PacedResult> {
  return new Promise((resolve, reject) => {
    let next: NodeJS.Immediate;
    const step = (): void => {
      if (flow.finished) {
        resolve(flow.result());
        return;
      }
      const sleepMs = Math.min(flow.nextDueMs - performance.now(), flow.intervalMs);
      if (sleepMs > 0) Atomics.wait(neverSignalled, 0, 0, sleepMs);
      flow.release(performance.now());
      clients.send();
      next = setImmediate(step);
    };
    clients.failed.catch((cause: unknown) => {
      clearImmediate(next);
      reject(new Error(`The flow stopped with ${flow.progress}`, { cause }));
    });
    flow.schedule(performance.now(), seconds);
    step();
  });
}
