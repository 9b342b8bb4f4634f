// `npm run docs:compatibility`: rewrites the tables of docs/compatibility.md. Its flags go to the run of the clients.
import { execFileSync } from 'node:child_process';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withTable } from './marked-section.ts';
import { PAGE, requestsTable } from './tables.ts';

const scratchDir = await mkdtemp(join(tmpdir(), 'headrace-page-'));
try {
  const runner = fileURLToPath(new URL('../clients/run.ts', import.meta.url));
  execFileSync(process.execPath, ['--import=tsx', runner, ...process.argv.slice(2), '--report', scratchDir], {
    stdio: 'inherit',
  });
  let page = withTable(await readFile(PAGE, 'utf8'), 'requests', await requestsTable());
  for (const report of await readdir(scratchDir))
    page = withTable(page, `${basename(report, '.md')} clients`, await readFile(join(scratchDir, report), 'utf8'));
  await writeFile(PAGE, page);
} finally {
  await rm(scratchDir, { recursive: true });
}
