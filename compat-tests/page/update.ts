// `npm run docs:compatibility`: rewrites the tables of docs/compatibility.md. Its flags go to the run of the clients.
import { execFileSync } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PAGE, requestsTable, withTable } from './tables.ts';

const scratchDir = await mkdtemp(join(tmpdir(), 'headrace-page-'));
try {
  const report = join(scratchDir, 'clients.md');
  const runner = fileURLToPath(new URL('../clients/run.ts', import.meta.url));
  execFileSync(process.execPath, ['--import=tsx', runner, ...process.argv.slice(2), '--report', report], {
    stdio: 'inherit',
  });
  const page = withTable(await readFile(PAGE, 'utf8'), 'requests', await requestsTable());
  await writeFile(PAGE, withTable(page, 'clients', await readFile(report, 'utf8')));
} finally {
  await rm(scratchDir, { recursive: true });
}
