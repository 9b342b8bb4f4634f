import { rename, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { unknownVariables } from '../../config/environment.ts';
import { createLogger } from '../../logging.ts';
import { type Endpoints, launchBroker } from '../../start-broker.ts';
import { StartupError } from '../../startup-error.ts';
import { VERSION } from '../../version.ts';
import { limitHeapGrowth } from './heap-growth.ts';
import { SERVE_SETTINGS, type ServeSettings } from './settings.ts';

/** Ctrl-C reaches the broker twice under npm: from the terminal, and passed on. A signal later than this is meant. */
const REPEATED_SIGNAL_MS = 1000;
/** Of the memory budget, for the garbage in a large heap. */
const GARBAGE_SHARE = 3 / 16;

/** Runs a broker until SIGTERM or SIGINT. */
export async function serve(settings: ServeSettings): Promise<void> {
  const { readyFile, dataDir, durability, zookeeper } = settings;
  // The broker outlives whatever reads its log.
  process.stdout.on('error', () => undefined);
  const logger = createLogger(settings.logLevel, process.stdout);
  for (const warning of unknownVariables(SERVE_SETTINGS, process.env)) logger.warn({}, warning);
  const stopRequested = nextStopSignal();

  limitHeapGrowth(settings.memoryBudget * GARBAGE_SHARE);
  const launched = launchBroker(settings, logger);
  // Already now, or one that came during a long recovery would end the process. Either failure is reported elsewhere.
  const reloadTls = (): void => void launched.then((broker) => broker.reloadTls()).catch(() => undefined);
  if (settings.tlsCert !== undefined) process.on('SIGHUP', reloadTls);
  const broker = await launched;
  try {
    if (readyFile) await changeReadyFile(readyFile, broker.endpoints);
    const ownStore = dataDir === undefined ? { inMemory: true } : { dataDir: resolve(dataDir), durability };
    const store = zookeeper === undefined ? ownStore : { zookeeper };
    logger.info({ ...broker.endpoints, ...store, version: VERSION }, 'Headrace is ready');
    logger.info({ signal: await stopRequested }, 'stopping');
    if (readyFile) await changeReadyFile(readyFile, undefined);
  } finally {
    await broker.stop();
  }
  logger.info({}, 'stopped');
}

/** A second signal ends the process at once, which loses nothing that was acknowledged. */
function nextStopSignal(): Promise<NodeJS.Signals> {
  let firstAtMs: number | undefined;
  return new Promise((resolveSignal) => {
    const onSignal = (signal: NodeJS.Signals): void => {
      firstAtMs ??= performance.now();
      if (performance.now() - firstAtMs > REPEATED_SIGNAL_MS) process.exit(1);
      resolveSignal(signal);
    };
    process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  });
}

/** Writes the file by renaming, so that a reader never sees half of it, or removes it. */
async function changeReadyFile(path: string, endpoints: Endpoints | undefined): Promise<void> {
  try {
    if (!endpoints) return await rm(path, { force: true });
    const draft = `${path}.${process.pid}.tmp`;
    await writeFile(draft, `${JSON.stringify(endpoints)}\n`);
    await rename(draft, path);
  } catch (cause) {
    const reason = (cause as NodeJS.ErrnoException).code;
    throw new StartupError(`cannot write the ready file ${path} (${reason}); choose a file in a writable folder`, {
      cause,
    });
  }
}
