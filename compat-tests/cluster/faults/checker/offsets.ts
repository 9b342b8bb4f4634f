import type { History, OffsetCall } from '../history.ts';
import { type Anomaly, groupBy } from './anomaly.ts';

const NO_OFFSET = -1;

/** Times are places in the history. */
interface Store {
  offset: number | undefined;
  invokedAt: number;
  failed?: true;
  /** When a store that began after this one had succeeded, succeeded too. */
  overwrittenAt?: number;
}

/** A committed offset is a register. A store whose outcome is unknown may take effect at any later time. */
export function* checkOffsets(history: History): Generator<Anomaly> {
  const calls = history.filter((one): one is OffsetCall => one.f === 'store-offset' || one.f === 'load-offset');
  for (const [where, ofStream] of groupBy(calls, ({ stream }) => stream)) yield* checkRegister(where, ofStream);
}

function* checkRegister(where: string, calls: OffsetCall[]): Generator<Anomaly> {
  const initial: Store = { offset: NO_OFFSET, invokedAt: -1 };
  const stores = [initial];
  const succeededAt = new Map([[initial, -1]]);
  const underWay = new Map<string, Store>();
  const loadsInvokedAt = new Map<string, number>();
  const loads: { process: string; offset: number | undefined; invokedAt: number; endedAt: number }[] = [];
  for (const [now, { f, type, process, offset }] of calls.entries()) {
    const store = underWay.get(process);
    if (f === 'load-offset') {
      if (type === 'invoke') loadsInvokedAt.set(process, now);
      if (type === 'ok') loads.push({ process, offset, invokedAt: loadsInvokedAt.get(process) ?? now, endedAt: now });
    } else if (type === 'invoke') {
      const begun = { offset, invokedAt: now };
      stores.push(begun);
      underWay.set(process, begun);
    } else if (store && type === 'fail') store.failed = true;
    else if (store && type === 'ok') {
      for (const [earlier, at] of succeededAt) {
        if (at > store.invokedAt) continue;
        earlier.overwrittenAt = now;
        succeededAt.delete(earlier);
      }
      succeededAt.set(store, now);
    }
  }
  const byOffset = groupBy(stores, ({ offset }) => `${offset}`);
  for (const { process, offset, invokedAt, endedAt } of loads) {
    const explains = (store: Store): boolean =>
      !store.failed && store.invokedAt < endedAt && (store.overwrittenAt ?? endedAt) > invokedAt;
    if (byOffset.get(`${offset}`)?.some(explains)) continue;
    const detail = `${process} got ${offset}, which was overwritten, aborted or never stored`;
    yield { kind: 'wrong committed offset', where, detail };
  }
}
