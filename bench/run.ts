// `npm run bench`: compares Headrace with Kafka and RabbitMQ. The tables go to stdout and progress to stderr.
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { interruptSignal } from '../compat-tests/support/interrupt.ts';
import { runScript } from '../compat-tests/support/programs.ts';
import { headrace, peers } from './brokers.ts';
import { ExitCode } from './capacity/command-line.ts';
import { describeRevision, gatherFacts } from './facts.ts';
import { runGrowth } from './growth-run.ts';
import { type Options, parseOptions } from './options.ts';
import { writePages } from './publish/pages.ts';
import { renderSections } from './publish/sections.ts';
import { discard, emptyResults, failures, loadJson, type Results, saveJson } from './results.ts';
import { completeTurns, isPending } from './rounds.ts';
import { ROWS } from './rows.ts';
import { type Comparison, planComparisons, schedule, type Turn } from './schedule.ts';
import { takeTurn } from './turn.ts';
import { isMet, judge } from './verdicts.ts';

const REPOSITORY = fileURLToPath(new URL('..', import.meta.url));

function chooseComparisons({ only, broker, settings }: Options): Comparison[] {
  const [ours, theirs] = [headrace(settings.nodeFlag), peers(settings.kafkaHeapMb)];
  return planComparisons(
    ROWS,
    ({ name }) => only?.test(name) ?? true,
    (protocol) => [ours, theirs[protocol]].filter(({ name }) => name === (broker ?? name)),
  );
}

/** Returns false if it was interrupted. */
async function measureRest(turns: Turn[], results: Results, replaced: string[], options: Options): Promise<boolean> {
  const { settings } = results;
  const brokers = [...new Set(turns.map(({ broker }) => broker))];
  for (const broker of brokers) await broker.install();
  // The load average and the rest stay as the first sitting found them.
  const known = new Set(results.facts.map(([name]) => name));
  results.facts.push(...(await gatherFacts(brokers, settings)).filter(([name]) => !known.has(name)));
  results.sittings.push({ startedAt: new Date().toISOString(), revision: await describeRevision(), replaced });
  const save = (): void => saveJson(options.results, results);
  save();
  console.error(`Saving figures as they come. To continue or report again, add: --results ${options.results}`);
  const interrupted = interruptSignal();
  try {
    await completeTurns(turns, results, (turn, recorder) => takeTurn(turn, settings, recorder, interrupted), save);
    if (options.write) results.growth ??= await runGrowth(settings.nodeFlag, interrupted);
    save();
    return true;
  } catch (error) {
    if (interrupted.aborted) return false;
    throw error;
  }
}

async function benchmark(comparisons: Comparison[], options: Options): Promise<number> {
  const { settings, again, reportOnly, write } = options;
  const saved = loadJson<Results>(options.results);
  if (!saved && (again || reportOnly)) return refuse('--again and --report-only need the --results of an earlier run');
  if (saved && !reportOnly && !isDeepStrictEqual(saved.settings, settings)) {
    return refuse(`${options.results} was measured with other settings: ${JSON.stringify(saved.settings)}`);
  }
  const results = saved ?? emptyResults(settings);
  const replaced = again ? discard(results, again) : [];
  if (again && replaced.length === 0) return refuse('Nothing in --results matches --again');

  const turns = [...schedule(comparisons, results.settings.runs)];
  const isIncomplete = (): boolean =>
    turns.some((turn) => isPending(turn, results)) || Boolean(write && !results.growth);
  if (!reportOnly && isIncomplete() && !(await measureRest(turns, results, replaced, options)))
    return ExitCode.interrupted;

  console.log(Object.values(renderSections(ROWS, results)).filter(Boolean).join('\n\n'));
  if (write && isIncomplete()) return refuse(`The pages were not written, because ${options.results} is incomplete`);
  if (write) writePages(REPOSITORY, ROWS, results);
  const passed = failures(results).length === 0 && judge(ROWS, results).every(isMet) && results.growth?.met !== false;
  return passed ? 0 : ExitCode.failed;
}

function refuse(reason: string): number {
  console.error(reason);
  return ExitCode.usage;
}

await runScript(async () => {
  const options = parseOptions();
  const comparisons = chooseComparisons(options);
  if (comparisons.length === 0) return refuse('No row matches --only and --broker: --list alone names them all');
  if (options.list) {
    for (const row of comparisons.flatMap(({ rows }) => rows)) console.log(row.name);
    return 0;
  }
  if (process.platform !== 'linux') return refuse('The benchmark reads CPU and memory from /proc: run it on Linux');
  return benchmark(comparisons, options);
});
