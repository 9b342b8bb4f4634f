import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { startBroker } from '../../src/index.ts';
import { examine } from '../../src/storage-tools/examine.ts';
import { reportOf, reportText } from '../../src/storage-tools/report.ts';
import { restoreBackup } from '../../storage/backup/restore.ts';
import { takeBackup } from '../../storage/backup/take-backup.ts';
import { eventually } from '../support/eventually.ts';
import { LOADS, type Load, type Scope } from './loads.ts';

const STEPS_BETWEEN_BACKUPS = 3;
const QUIET = { logLevel: 'error', kafkaInitialRebalanceDelay: 0 } as const;
const progress = () => {};

async function inScope<T>(work: (scope: Scope) => Promise<T>): Promise<T> {
  const steps: (() => unknown)[] = [];
  try {
    return await work({ teardown: (step) => void steps.push(step) });
  } finally {
    for (const step of steps.reverse()) await step();
  }
}

async function countDamage(dataDirectory: string): Promise<number> {
  const report = reportOf(await examine({ dataDirectory }, progress));
  if (!report.isSound) throw new Error(reportText(report));
  return 0;
}

interface Taken {
  readonly backup: string;
  /** For each load, the steps acknowledged before the backup began, and those begun before it ended. */
  readonly least: readonly number[];
  readonly most: readonly number[];
}

async function takeUnderLoad(
  loads: readonly Load[],
  dataDirectory: string,
  targets: readonly string[],
): Promise<Taken[]> {
  const counts = loads.map(() => 0);
  let isOver = false;
  const running = Promise.all(
    loads.map(async (load, index) => {
      for (; !isOver; counts[index]++) await load.step(counts[index]);
    }),
  );
  const take = async (): Promise<Taken[]> => {
    const taken: Taken[] = [];
    for (const backup of targets) {
      const wanted = counts.map((count) => count + STEPS_BETWEEN_BACKUPS);
      await eventually(() => counts.every((count, index) => count >= wanted[index]), 'the loads', {
        timeoutMs: 90_000,
      });
      const least = [...counts];
      await takeBackup({ dataDirectory, target: backup, progress, countDamage });
      taken.push({ backup, least, most: counts.map((count) => count + 1) });
    }
    return taken;
  };
  const taking = take().finally(() => {
    isOver = true;
  });
  return (await Promise.all([taking, running]))[0];
}

/** Backs a broker up while real clients work on it, and then checks each backup through them. Resolves to the steps made. */
export async function backUpUnderLoad(
  directory: string,
  durability: 'fsync' | 'os',
  backupCount: number,
): Promise<number> {
  const [dataDir, journalDir, restoredDir] = ['data', 'journal', 'restored'].map((name) => join(directory, name));
  const targets = Array.from({ length: backupCount }, (_, index) => join(directory, `backup-${index}`));
  const { loads, taken } = await inScope(async (scope) => {
    const broker = await startBroker({ ...QUIET, dataDir, journalDir, durability, retentionCheckInterval: '50ms' });
    scope.teardown(() => broker.stop());
    const loads = await Promise.all(LOADS.map((open) => open(broker.endpoints, scope)));
    return { loads, taken: await takeUnderLoad(loads, dataDir, targets) };
  });
  for (const { backup, least, most } of taken) {
    await restoreBackup(backup, { dataDirectory: restoredDir }, progress);
    await inScope(async (scope) => {
      const broker = await startBroker({ ...QUIET, dataDir: restoredDir });
      scope.teardown(() => broker.stop());
      for (const [index, load] of loads.entries()) {
        await load.check(broker.endpoints, scope, least[index], most[index]).catch((cause) => {
          throw new Error(`${load.name}, in ${backup}: ${cause.message}`, { cause });
        });
      }
    });
    await countDamage(restoredDir);
    await rm(restoredDir, { recursive: true });
  }
  return (taken.at(-1) as Taken).least.reduce((sum, count) => sum + count);
}
