// `npm run bench:growth`: which costs follow a broker's size. The tables go to stdout and progress to stderr.
import { interruptSignal } from '../../compat-tests/support/interrupt.ts';
import { runScript } from '../../compat-tests/support/programs.ts';
import { headrace } from '../brokers.ts';
import { ExitCode, type ScenarioOptions, scenarioCommand, sizeOf } from '../capacity/command-line.ts';
import { play } from '../capacity/play.ts';
import type { Note } from '../capacity/scenario.ts';
import { headraceSubject } from '../capacity/subject.ts';
import { positiveNumber } from '../options.ts';
import { hasFailed, renderScenario, type SizeOutcome } from './outcome.ts';
import type { GrowthFinding, GrowthScenario, RunOptions } from './scenario.ts';
import { SCENARIOS } from './scenarios.ts';

/** One period of the broker's slowest routines: the retention sweep, and its look at each silent connection. */
const IDLE_SECONDS = 30;

interface Options extends ScenarioOptions, RunOptions {
  skipTenth?: true;
}

function parseOptions(): Options {
  return scenarioCommand('npm run bench:growth --', SCENARIOS)
    .description('Measures Headrace at a size and at a tenth of it, prints Markdown tables, and fails over a limit.')
    .option('--idle-seconds <seconds>', 'how long an idle broker is watched', positiveNumber, IDLE_SECONDS)
    .option('--skip-tenth', 'run each scenario at one size, as when profiling')
    .parse()
    .opts<Options>();
}

async function playSizes(scenario: GrowthScenario, options: Options, interrupted: AbortSignal): Promise<SizeOutcome[]> {
  const scales = scenario.fullSizeOnly || options.skipTenth ? [options.scale] : [options.scale / 10, options.scale];
  const outcomes: SizeOutcome[] = [];
  for (const size of scales.map((scale) => sizeOf(scenario, scale))) {
    const subject = await headraceSubject(options.nodeFlag, scenario.settings);
    const label = `${scenario.name}: ${scenario.sizeTitle(size)}`;
    const run = (note: Note<GrowthFinding>): Promise<void> => scenario.run(subject, size, note, options);
    const played = await play(label, subject, run, interrupted);
    if (interrupted.aborted) process.exit(ExitCode.interrupted);
    outcomes.push({ size, ...played });
  }
  return outcomes;
}

await runScript(async () => {
  const options = parseOptions();
  const chosen = SCENARIOS.filter(({ name }) => options.only?.test(name) ?? true);
  if (chosen.length === 0 || process.platform !== 'linux') {
    console.error(chosen.length === 0 ? 'No scenario matches --only' : 'This reads /proc: run it on Linux');
    return ExitCode.usage;
  }
  await headrace(options.nodeFlag).install();
  const interrupted = interruptSignal();
  let exitCode = 0;
  for (const scenario of chosen) {
    const outcomes = await playSizes(scenario, options, interrupted);
    console.log(`${renderScenario(scenario, outcomes)}\n`);
    if (hasFailed(outcomes)) exitCode = ExitCode.failed;
  }
  return exitCode;
});
// A scenario that failed leaves its clients behind, and native ones would try to reconnect for ever.
process.stdout.write('', () => process.exit());
