import assert from 'node:assert/strict';
import { crc32c } from '../../../storage/checksum/crc32c.ts';
import { RESERVE_NAME } from '../../../storage/disk/reserve-file.ts';
import { isStorageError } from '../../../storage/errors.ts';
import type { Dice } from '../../../storage/ledger/bookkeeper/test-support/dice.ts';
import type { LedgerId } from '../../../storage/ledger/ledger-store.ts';
import { newLedger, readAll } from '../../../storage/ledger/test-support/ledgers.ts';
import type { SimulatedMachine } from '../../../storage/ledger/test-support/simulated-machine.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import { batchesOf, type SimulatedBroker, startBroker } from './simulated-broker.ts';
import type { SimulatedMetadata } from './simulated-metadata.ts';

const TRIALS = 3;
const FILLER_ENTRIES = 12;
const UNCACHED = { durability: 'fsync', cacheBytes: 0, transientBytes: 0 } as const;

export interface RotOptions {
  /** Its store must have been closed, or idle for two seconds. Until then damage to its last writes passes for a torn tail. */
  readonly machine: SimulatedMachine;
  readonly metadata: SimulatedMetadata;
  readonly dice: Dice;
  /** The ledgers that belong to no log. */
  readonly ledgerIds: readonly LedgerId[];
  readonly fileBytes: number;
}

/** By log or ledger: a digest of what was read, or why it could not be. */
type Contents = Map<string, string | Error>;

const digestOf = (parts: readonly Buffer[]): string =>
  `${parts.length} ${parts.reduce((sum, part) => crc32c(part, sum), 0)}`;

async function readEverything(
  { storage, ledgers }: SimulatedBroker,
  ledgerIds: readonly LedgerId[],
): Promise<Contents> {
  const contents: Contents = new Map();
  const note = async (name: string, read: () => Promise<Buffer[]>): Promise<unknown> =>
    contents.set(name, await read().then(digestOf, (error: Error) => error));
  for (const { key } of await storage.metadata.list('logs')) {
    await note(key, async () => batchesOf(await storage.logs.open(key.slice('logs/'.length), { ledgerBytes: 1 })));
  }
  for (const id of ledgerIds) await note(`ledger ${id}`, async () => readAll(ledgers, id, await ledgers.recover(id)));
  return contents;
}

async function start(machine: SimulatedMachine, metadata: MetadataStore): Promise<SimulatedBroker> {
  return startBroker(machine, { ledgers: await machine.open(), metadata }, UNCACHED);
}

/**
 * Flips one bit in each of several copies of the machine. Every log and ledger must then read as it did, or fail with the
 * file and the position. That must still hold once the store has moved its files about, and after a restart.
 */
export async function rotBits(options: RotOptions): Promise<void> {
  const intact = await readEverything(
    await start(options.machine.copy(), await options.metadata.copy()),
    options.ledgerIds,
  );
  for (const found of intact.values()) assert.ifError(found instanceof Error ? found : undefined);
  for (let trial = 0; trial < TRIALS; trial++) await rotOneBit(options, intact);
}

async function rotOneBit({ dice, ledgerIds, fileBytes, ...original }: RotOptions, intact: Contents): Promise<void> {
  const [machine, metadata] = [original.machine.copy(), await original.metadata.copy()];
  const { disk } = machine;
  let broker = dice.chance(0.5) ? await start(machine, metadata) : undefined;
  await machine.settle();
  const paths = disk.paths().filter((path) => !path.endsWith(RESERVE_NAME) && disk.contents(path).length > 0);
  const path = dice.pick(dice.chance(0.3) ? paths.filter((each) => !each.endsWith('.ledgers')) : paths);
  const { length } = disk.contents(path);
  const position = dice.between(0, Math.min(dice.chance(0.2) ? 60 : length, length) - 1);
  disk.flipBit(path, position, dice.between(0, 7));

  let isReported = false;
  const expectReport = (error: unknown): void => {
    const [, named = '', at] = /^(\S+) is damaged at byte (\d+)/.exec((error as Error).message) ?? [];
    const hasMoved = named.endsWith('.ledgers') && !paths.includes(named);
    const isRight = isStorageError(error, 'CORRUPT') && (hasMoved || (named === path && Number(at) <= position));
    assert.ok(isRight, `damage to ${path} at byte ${position} gave ${error}`);
    isReported = true;
  };
  const check = async (running: SimulatedBroker): Promise<void> => {
    for (const [name, found] of await readEverything(running, ledgerIds)) {
      if (found instanceof Error) expectReport(found);
      else assert.equal(found, intact.get(name), `damage to ${path} at byte ${position} changed ${name} silently`);
    }
  };
  for (let life = 0; life < 2; life++) {
    broker ??= await start(machine, metadata).catch((error: unknown) => void expectReport(error));
    if (!broker) break;
    await check(broker);
    const filler = await newLedger(broker.ledgers);
    await Promise.all(Array.from({ length: FILLER_ENTRIES }, () => filler.append(fileBytes / FILLER_ENTRIES, 'os')));
    await broker.ledgers.delete(filler.id);
    await machine.passSeconds(3);
    await broker.close();
    broker = undefined;
  }
  original.machine.disk.tally.add(isReported ? 'bit rot reported' : 'bit rot in unused bytes');
}
