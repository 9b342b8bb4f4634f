// run.ts [--faults N] [--seed N] [--entry dist/src/cli/main.js] [--control no-lease|no-fencing]
//        [--only KIND,KIND] [--workloads NAME,NAME] [--keep]

import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { seededRandom } from '../../crash/random.ts';
import { interruptSignal } from '../../support/interrupt.ts';
import { runScript } from '../../support/programs.ts';
import { Campaign, type CampaignOptions } from './campaign.ts';
import { type Anomaly, type AnomalyKind, groupBy } from './checker/anomaly.ts';
import { check, countSuccesses } from './checker/check.ts';
import { readHistoryFile } from './history.ts';
import { FAULT_NAMES, type FaultName, planFaults } from './nemesis.ts';
import { requiredSuccesses, WORKLOAD_NAMES, type WorkloadName } from './workloads/all.ts';
import { installKafkaClients } from './workloads/kafka.ts';

const EXAMPLES_SHOWN = 5;
/** The faults after which a broker runs on though it has been deposed. */
const DEPOSING: FaultName[] = ['zookeeper-black-hole', 'broker-pause', 'zookeeper-reset'];
/** Brokers with safeguards taken out, and the anomalies of which the checker must then find one. */
const CONTROLS: Record<string, AnomalyKind[]> = {
  'no-lease': [],
  'no-fencing': ['lost write', 'two values at one offset'],
};

interface Options extends Pick<CampaignOptions, 'plan' | 'workloadNames' | 'seed' | 'entry'> {
  expected: AnomalyKind[];
  /** The history and the logs stay even if the run passes. */
  keep: boolean;
}

/** A string says what is wrong with it. */
function readCommandLine(): Options | string {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    options: {
      faults: text,
      seed: text,
      entry: text,
      only: text,
      workloads: text,
      control: text,
      keep: { type: 'boolean' },
    },
  });
  const { control, keep = false } = values;
  const workloadNames = (values.workloads?.split(',') as WorkloadName[] | undefined) ?? WORKLOAD_NAMES;
  const kinds = (values.only?.split(',') as FaultName[] | undefined) ?? (control ? DEPOSING : FAULT_NAMES);
  const [count, seed] = [Number(values.faults ?? kinds.length), Number(values.seed ?? randomInt(2 ** 31))];
  const expected = control === undefined ? [] : CONTROLS[control];
  if (!Number.isInteger(count) || count < 1) return '--faults takes a whole number from 1';
  if (!Number.isInteger(seed)) return '--seed takes a whole number';
  if (!kinds.every((kind) => FAULT_NAMES.includes(kind))) return `--only takes some of ${FAULT_NAMES.join()}`;
  if (!workloadNames.every((name) => WORKLOAD_NAMES.includes(name)))
    return `--workloads takes some of ${WORKLOAD_NAMES.join()}`;
  if (!expected) return `--control takes ${Object.keys(CONTROLS).join(' or ')}`;
  if (control && values.entry) return '--control patches the source, and so takes no --entry';
  const entry = control ? fileURLToPath(new URL(`controls/${control}.ts`, import.meta.url)) : values.entry;
  return { plan: planFaults(kinds, count, seededRandom(seed, 'plan')), workloadNames, seed, entry, expected, keep };
}

function showAnomalies(anomalies: Anomaly[]): void {
  for (const [kind, found] of groupBy(anomalies, ({ kind }) => kind)) {
    console.log(`${kind}: ${found.length}`);
    for (const { where, detail } of found.slice(0, EXAMPLES_SHOWN)) console.log(`  ${where}: ${detail}`);
  }
}

async function main(): Promise<number> {
  const options = readCommandLine();
  if (typeof options === 'string') {
    console.error(options);
    return 2;
  }
  const { plan, workloadNames, seed, expected, keep } = options;
  await installKafkaClients();
  const logDir = await mkdtemp(join(tmpdir(), 'headrace-faults-'));
  const historyFile = join(logDir, 'history.jsonl');
  console.log(`${plan.length} faults with --seed ${seed}; the history and the brokers' logs are in ${logDir}`);
  const signal = interruptSignal();
  const campaign = new Campaign({ ...options, historyFile, logDir, signal });
  try {
    for await (const line of campaign.run()) console.log(line);
  } catch (error) {
    console.log(`FAILED ${error instanceof Error ? error.message : error}`);
  }

  const history = readHistoryFile(historyFile);
  const counts = Object.entries(countSuccesses(history)).map(([label, count]) => `${count} ${label}`);
  console.log(`Succeeded: ${counts.join(', ')}`);
  const found = check(history, requiredSuccesses(workloadNames, plan.length));
  const needsLastRead = ({ kind }: Anomaly): boolean => kind === 'lost write' || kind === 'torn transaction';
  const anomalies = campaign.isHistoryComplete ? found : found.filter((anomaly) => !needsLastRead(anomaly));
  showAnomalies(anomalies);

  const passed =
    expected.length > 0
      ? anomalies.some(({ kind }) => expected.includes(kind))
      : campaign.isHistoryComplete && anomalies.length === 0;
  if (expected.length > 0) console.log(`The checker ${passed ? 'caught' : 'MISSED'} the brokers that do not fence`);
  else console.log(passed ? `No anomaly in ${plan.length} faults` : 'FAILED');
  if (!keep && (passed || signal.aborted)) await rm(logDir, { recursive: true, force: true });
  return passed ? 0 : 1;
}

await runScript(main);
// After a failure, clients may still be trying to reach the cluster.
process.exit();
