// npm run test:simulation -- [--crashes N] [--seed S]
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { Campaign, COVERAGE } from './campaign.ts';

/** A run of at least the first must cover everything. If it has not yet, it goes on up to the second. */
const MIN_CRASHES_TO_COVER = 200;
const MAX_CRASHES_TO_COVER = 2000;

function wholeNumber(flag: string, text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  console.error(`--${flag} takes a number from 1 to 999999999, not ${JSON.stringify(text)}`);
  process.exit(2);
}

const { values } = parseArgs({ options: { crashes: { type: 'string' }, seed: { type: 'string' } } });
const crashes = wholeNumber('crashes', values.crashes ?? '10000');
const firstSeed = wholeNumber('seed', values.seed ?? `${randomInt(1, 1e8)}`);
console.log(`${crashes} crashes, from seed ${firstSeed}`);

const campaign = new Campaign(firstSeed);
const unreached = (): string[] => (crashes >= MIN_CRASHES_TO_COVER ? campaign.unreached : []);
const goal = (): number => Math.max(crashes, unreached().length > 0 ? MAX_CRASHES_TO_COVER : 0);
let failures = 0;
while (campaign.crashes < goal() && failures < Math.min(crashes, 10)) {
  await campaign.runNext().catch((error: Error) => {
    failures++;
    console.error(error.cause);
    console.error(`To replay it: npm run test:simulation -- --crashes 1 --seed ${campaign.nextSeed - 1}\n`);
  });
}

for (const name of COVERAGE) console.log(`${`${campaign.tally.counts[name] ?? 0}`.padStart(9)}  ${name}`);
const seeds = `seeds ${firstSeed} to ${campaign.nextSeed - 1} (fingerprint ${campaign.fingerprint.toString(16)})`;
const { user, system } = process.cpuUsage();
const time = `${Math.round(process.uptime())} s (${Math.round((user + system) / 1e6)} s of CPU)`;
console.log(`${campaign.crashes} crashes in ${seeds}, ${failures} failed, ${time}`);
if (unreached().length > 0) console.error(`Never reached: ${unreached().join(', ')}`);
process.exitCode = failures > 0 || unreached().length > 0 ? 1 : 0;
