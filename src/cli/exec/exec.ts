import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { BrokerSettings } from '../../config/settings.ts';
import { variablesOf } from '../../endpoint-variables.ts';
import { createLogger } from '../../logging.ts';
import { launchBroker } from '../../start-broker.ts';
import { CommandFailure, failIfExplained } from '../command-line.ts';

/** As `env`, `timeout` and shells have them, out of the way of a command's own. */
const ExecCode = { noBroker: 125, cannotRun: 126, notFound: 127, afterSignal: 128 } as const;
const FORWARDED_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

async function runToEnd(program: string, words: readonly string[], variables: NodeJS.ProcessEnv): Promise<number> {
  const child = spawn(program, words, { stdio: 'inherit', env: { ...process.env, ...variables } });
  // The broker stays up meanwhile, for the command to clean up against.
  const forward = (signal: NodeJS.Signals): void => {
    // A terminal sends Ctrl-C to both, and many test runners take a second one as an order to abort.
    if (signal !== 'SIGINT' || !process.stdin.isTTY) child.kill(signal);
  };
  for (const signal of FORWARDED_SIGNALS) process.on(signal, forward);
  try {
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    return code ?? ExecCode.afterSignal + constants.signals[signal];
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') throw new CommandFailure(`${program} was not found`, ExecCode.notFound);
    throw new CommandFailure(`cannot run ${program} (${code})`, ExecCode.cannotRun);
  } finally {
    for (const signal of FORWARDED_SIGNALS) process.off(signal, forward);
  }
}

/** `headrace exec`. Resolves to the exit code. The log goes to stderr, so that stdout is the command's alone. */
export async function execWithBroker(
  settings: BrokerSettings,
  program: string,
  words: readonly string[],
): Promise<number> {
  if (program === '') throw new CommandFailure('the command is empty', ExecCode.notFound);
  const logger = createLogger(settings.logLevel, process.stderr);
  const broker = await launchBroker(settings, logger).catch(failIfExplained(ExecCode.noBroker));
  try {
    return await runToEnd(program, words, variablesOf(broker.endpoints));
  } finally {
    await broker.stop();
  }
}
