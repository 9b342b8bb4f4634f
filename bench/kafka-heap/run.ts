// `npm run bench:kafka-heap`: finds the smallest heap that sustains Kafka's throughput, for `--kafka-heap-mb`.
import { Command } from 'commander';
import { interruptSignal } from '../../compat-tests/support/interrupt.ts';
import { runScript } from '../../compat-tests/support/programs.ts';
import { peers } from '../brokers.ts';
import { DEFAULT_SETTINGS, newResultsFile, wholeNumber } from '../options.ts';
import { loadJson, saveJson } from '../results.ts';
import { ROWS } from '../rows.ts';
import { type Recorder, takeTurn } from '../turn.ts';
import { renderTrials, smallestSustainingHeap, type Trial } from './judge.ts';

/** From the default of Kafka's start script downwards. */
const HEAPS_MB = [1024, 512, 384, 256, 192];
/** The most requests a second, and the most bytes in flight. */
const ROW_NAMES = ['Kafka produce, 100 B, 1 partition, os', 'Kafka produce, 1 KiB, 64 partitions, os'];
const SETTINGS = { ...DEFAULT_SETTINGS, seconds: 2, maxSeconds: 2 };

async function tryHeap(heapMb: number, interrupted: AbortSignal): Promise<Trial> {
  const chosen = ROWS.filter(({ name }) => ROW_NAMES.includes(name));
  const rows = Array.from({ length: SETTINGS.runs }, () => chosen).flat();
  const trial: Trial = { heapMb, samples: {} };
  const recorder: Recorder = {
    footprint: ({ idleResidentBytes }) => Object.assign(trial, { idleResidentBytes }),
    outcome: ({ name }, outcome) => {
      if ('failure' in outcome) trial.failure = outcome.failure;
      else trial.samples[name] = [...(trial.samples[name] ?? []), outcome.sample];
    },
  };
  const broker = { ...peers(heapMb).kafka, title: `Kafka in ${heapMb} MiB` };
  await broker.install();
  const turn = { round: 1, broker, protocol: 'kafka', durability: 'os', warmUpRows: chosen, rows } as const;
  await takeTurn(turn, { ...SETTINGS, runs: 1 }, recorder, interrupted);
  return trial;
}

await runScript(async () => {
  const { heaps, results } = new Command('npm run bench:kafka-heap --')
    .description('Runs Kafka in ever smaller heaps until its throughput falls, and prints a Markdown table.')
    .option('--heaps <MiB,…>', 'the sizes to try', (list) => list.split(',').map(wholeNumber), HEAPS_MB)
    .option('--results <file>', 'where raw figures are saved; a file that exists is continued', newResultsFile('heap'))
    .parse()
    .opts<{ heaps: number[]; results: string }>();
  const interrupted = interruptSignal();
  const trials = loadJson<Trial[]>(results) ?? [];
  for (const heapMb of heaps.toSorted((left, right) => right - left)) {
    if (trials.some((trial) => trial.heapMb === heapMb)) continue;
    trials.push(await tryHeap(heapMb, interrupted));
    saveJson(results, trials);
    if (smallestSustainingHeap(trials) !== heapMb) break;
  }
  console.log(renderTrials(trials));
  return smallestSustainingHeap(trials) === undefined ? 1 : 0;
});
