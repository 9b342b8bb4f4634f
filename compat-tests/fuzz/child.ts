// The process that `supervise` starts for one target.

import { openSync, writeFileSync, writeSync } from 'node:fs';
import { getHeapStatistics } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { feed } from './feed.ts';
import type { ChildOrders, ChildReport } from './supervise.ts';

const { plan, capBytes, progressFile, reportFile } = JSON.parse(process.argv[2] as string) as ChildOrders;
const OVER_THE_CAP = `runaway memory: over ${capBytes / 2 ** 20} MB\n`;
const INPUTS_PER_PEAK_CHECK = 64;

// A thread of its own, since a parser that runs away never gives this one back.
const WATCH_RESIDENT_MEMORY = `setInterval(() => {
  if (process.memoryUsage.rss() <= ${capBytes}) return;
  require('node:fs').writeSync(2, ${JSON.stringify(OVER_THE_CAP)});
  process.kill(process.pid, 'SIGKILL');
}, 25);`;
new Worker(WATCH_RESIDENT_MEMORY, { eval: true, execArgv: [] });

/** The system's own mark misses no spike, but on Linux it starts at the parent's. */
const inheritedPeakKib = process.resourceUsage().maxRSS;
let peakBytes = 0;

function notePeak(): void {
  const { maxRSS } = process.resourceUsage();
  peakBytes = Math.max(peakBytes, maxRSS > inheritedPeakKib ? maxRSS * 1024 : process.memoryUsage.rss());
}

function checkMemory(): void {
  // A buffer that was never written to is not resident, and counts all the same.
  if (Math.max(peakBytes, getHeapStatistics().external_memory) <= capBytes) return;
  writeSync(2, OVER_THE_CAP);
  process.exit(1);
}

const progress = openSync(progressFile, 'r+');
const position = Buffer.alloc(4);
const tally = await feed(plan, (at) => {
  if (at % INPUTS_PER_PEAK_CHECK === 0) notePeak();
  // Most inputs end in an error, and its stack costs more than the parsing. A replay of one input has it.
  if (plan.at === undefined) Error.stackTraceLimit = 0;
  checkMemory();
  // In a file, so that it outlives any kind of death.
  position.writeUInt32BE(at);
  writeSync(progress, position, 0, position.length, 0);
});
notePeak();
checkMemory();
writeFileSync(reportFile, JSON.stringify({ ...tally, peakBytes } satisfies ChildReport));
process.exit(0);
