// Preloaded into the broker, with --expose-gc. Each SIGUSR2 prints what is left after a full collection.
import { setTimeout as delay } from 'node:timers/promises';
import { getHeapSpaceStatistics } from 'node:v8';

/** A collection can free objects whose finalizers, on a later turn, let go of more. */
const COLLECTIONS = 4;
let reportCount = 0;

process.on('SIGUSR2', async () => {
  for (let count = 0; count < COLLECTIONS; count++) {
    await delay(20);
    globalThis.gc();
  }
  // Machine code comes and goes as the compiler pleases, and holds no queue.
  const spaces = getHeapSpaceStatistics().filter((space) => !space.space_name.startsWith('code'));
  const heapBytes = spaces.reduce((sum, space) => sum + space.space_used_size, 0);
  console.log(`heap-probe ${++reportCount} ${heapBytes} ${process.memoryUsage().arrayBuffers}`);
});
