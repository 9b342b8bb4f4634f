// npm run test:backup -- [--backups 15]
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { runScript } from '../support/programs.ts';
import { backUpUnderLoad } from './campaign.ts';

await runScript(async () => {
  const { backups } = parseArgs({ options: { backups: { type: 'string', default: '15' } } }).values;
  for (const durability of ['fsync', 'os'] as const) {
    const directory = await mkdtemp(join(tmpdir(), 'headrace-backup-'));
    const steps = await backUpUnderLoad(directory, durability, Number(backups));
    console.log(`ok ${durability}: ${backups} backups taken and restored, over ${steps} acknowledged steps`);
    // After a failure it is kept, and the error names it.
    await rm(directory, { recursive: true });
  }
  return 0;
});
