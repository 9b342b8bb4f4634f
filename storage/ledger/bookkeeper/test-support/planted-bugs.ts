import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { simulate } from './simulation.ts';

export interface PlantedBug {
  readonly name: string;
  readonly file: string;
  readonly right: string;
  readonly wrong: string;
  /** How the simulation is to report it. */
  readonly symptom: RegExp;
  /** Where the search begins. One that shows the bug keeps the test short, and any other only takes longer. */
  readonly firstSeed: number;
}

export const PLANTED_BUGS: readonly PlantedBug[] = [
  {
    name: "recovery's reads of the tail do not fence",
    file: 'wire/requests.ts',
    right: 'Flag.fence | Flag.highPriority',
    wrong: '(entryId === NO_ENTRY ? Flag.fence : 0) | Flag.highPriority',
    symptom: /lost entries|disagreement/,
    firstSeed: 15,
  },
  {
    name: 'recovery starts before the last segment',
    file: 'ledger-recovery.ts',
    right: 'Math.max(segmentStart, ...seen',
    wrong: 'Math.max(0, ...seen',
    symptom: /lost entries/,
    firstSeed: 39,
  },
  {
    name: "a replaced bookie's acknowledgements still count",
    file: 'bookkeeper-ledger-writer.ts',
    right: 'entry.copies[index]?.member === member',
    wrong: "entry.copies[index]?.member === member || entry.copies[index]?.state === 'stored'",
    symptom: /too few copies/,
    firstSeed: 28,
  },
  {
    name: 'a writer changes the ensemble of a ledger that is in recovery',
    file: 'ensemble-change.ts',
    right: 'current.state !== LedgerState.open',
    wrong: 'current.state === LedgerState.closed',
    symptom: /lost entries|too few copies|disagreement/,
    firstSeed: 4,
  },
  {
    name: 'a recovery keeps its own result when another has closed the ledger',
    file: 'ledger-recovery.ts',
    right: 'return metadata;',
    wrong: 'return { ...metadata, ...end };',
    symptom: /disagreement/,
    firstSeed: 76,
  },
  {
    name: 'a ledger can be created after it was recovered',
    file: 'metadata/ledger-catalog.ts',
    right: 'if (hadReservation)',
    wrong: 'if (true)',
    symptom: /lost entries|disagreement/,
    firstSeed: 8,
  },
];

/** The simulation, bundled with a client that has the bug. The product itself has no switch for it. */
export async function simulationWith({ file, right, wrong }: PlantedBug): Promise<typeof simulate> {
  const target = fileURLToPath(new URL(`../${file}`, import.meta.url));
  const source = readFileSync(target, 'utf8');
  assert.equal(source.split(right).length, 2, `${file} must have "${right}" once`);
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('simulation.ts', import.meta.url))],
    bundle: true,
    write: false,
    platform: 'node',
    format: 'esm',
    define: { 'import.meta.url': JSON.stringify(import.meta.url) },
    plugins: [
      {
        name: 'plant',
        setup: (bundler) =>
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
            path === target ? { contents: source.replace(right, wrong), loader: 'ts' } : undefined,
          ),
      },
    ],
  });
  const code = Buffer.from(`${outputFiles[0]?.text}\n//# sourceURL=planted-bug.js`).toString('base64');
  return (await import(`data:text/javascript;base64,${code}`)).simulate;
}
