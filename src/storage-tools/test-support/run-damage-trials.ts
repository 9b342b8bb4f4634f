// npm run test:repair -- [--trials N] [--seed S]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { runDamageTrial } from './damage-trial.ts';
import { copyOf, readSample, writeSample } from './sample-directory.ts';

const { values } = parseArgs({
  options: { trials: { type: 'string', default: '2000' }, seed: { type: 'string', default: '1' } },
});
const scratch = mkdtempSync(join(tmpdir(), 'headrace-repair-'));
try {
  const [sample, work] = [join(scratch, 'sample'), join(scratch, 'work')];
  await writeSample(sample);
  const before = await readSample(copyOf(sample, work));
  const counts = { repaired: 0, harmless: 0, failed: 0 };
  for (let trial = 0; trial < Number(values.trials); trial++) {
    try {
      counts[(await runDamageTrial(sample, before, work, Number(values.seed) + trial)) ? 'repaired' : 'harmless']++;
    } catch (error) {
      console.error(`${(error as Error).message}\n`);
      counts.failed++;
    }
  }
  console.log(counts);
  process.exitCode = counts.failed > 0 ? 1 : 0;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
