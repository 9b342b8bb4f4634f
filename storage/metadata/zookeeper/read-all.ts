/** Enough to hide the round trips, and few enough to let the heartbeat and other calls through. */
const MAX_READS_IN_FLIGHT = 256;

/** Runs `read` on every item, a bounded number at a time. Stops at the first failure. */
export async function readAll<Item>(items: Iterable<Item>, read: (item: Item) => Promise<void>): Promise<void> {
  const all = [...items];
  let next = 0;
  const work = async (): Promise<void> => {
    try {
      while (next < all.length) await read(all[next++] as Item);
    } finally {
      next = all.length;
    }
  };
  await Promise.all(Array.from({ length: Math.min(all.length, MAX_READS_IN_FLIGHT) }, work));
}
