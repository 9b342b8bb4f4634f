import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { interruptSignal } from '../support/interrupt.ts';

const MAX_FAULTS_SHOWN = 20;

export interface CampaignOptions {
  /** An empty directory. */
  dataDir: string;
  rounds: number;
  /** Fixes the plan: which kills, after which delays. What the broker is doing at that moment still varies. */
  seed: number;
  /** The CLI's file. By default, the source. */
  entry?: string;
  signal?: AbortSignal;
}

export interface Outcome {
  name: string;
  /** Empty if it passed. */
  faults: string[];
}

interface Rounds {
  /** Resolves to what happened in it. */
  round(number: number): Promise<string>;
  verify(): AsyncGenerator<Outcome>;
  faultsOf(error: unknown): string[];
  close(): Promise<unknown>;
}

/** Plays the rounds and then the final check. A failed round ends it. */
export async function* playRounds(campaign: Rounds, { rounds, signal }: CampaignOptions): AsyncGenerator<Outcome> {
  let step = '';
  try {
    for (let number = 1; number <= rounds; number++) {
      step = `round ${number}`;
      signal?.throwIfAborted();
      yield { name: `${step}: ${await campaign.round(number)}`, faults: [] };
    }
    step = 'the last start';
    yield* campaign.verify();
  } catch (error) {
    yield { name: step, faults: campaign.faultsOf(error) };
  } finally {
    await campaign.close();
  }
}

/** The command line of `npm run test:SCRIPT`. Resolves to its exit code. */
export async function campaignCommand(
  script: string,
  defaultRounds: number,
  runCampaign: (options: CampaignOptions) => AsyncGenerator<Outcome>,
): Promise<number> {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({ options: { rounds: text, seed: text, entry: text } });
  const rounds = Number(values.rounds ?? defaultRounds);
  const seed = Number(values.seed ?? randomInt(2 ** 31));
  if (!Number.isInteger(rounds) || rounds < 1 || !Number.isInteger(seed)) {
    console.error('--rounds takes a whole number from 1, and --seed a whole number');
    return 2;
  }
  console.log(`seed ${seed} (repeat with: npm run test:${script} -- --rounds ${rounds} --seed ${seed})`);
  const dataDir = await mkdtemp(join(tmpdir(), `headrace-${script}-`));
  const signal = interruptSignal();
  const counts = { passed: 0, failed: 0 };
  for await (const { name, faults } of runCampaign({ dataDir, rounds, seed, entry: values.entry, signal })) {
    counts[faults.length === 0 ? 'passed' : 'failed']++;
    console.log(`${faults.length === 0 ? 'ok' : 'FAILED'} ${name}`);
    for (const fault of faults.slice(0, MAX_FAULTS_SHOWN)) console.log(fault.replace(/^/gm, '  '));
  }
  if (counts.failed === 0 || signal.aborted) await rm(dataDir, { recursive: true, force: true });
  else console.log(`The data directory is kept: ${dataDir}`);
  console.log(`${counts.passed} passed, ${counts.failed} failed`);
  return counts.failed === 0 ? 0 : 1;
}
