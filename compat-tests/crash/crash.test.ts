import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { runCampaign } from './campaign.ts';

// Six starts of the broker can outlast tap's default on a busy machine.
const TIMEOUT_MS = 120_000;
t.setTimeout(TIMEOUT_MS);

t.test('nothing acknowledged is lost to kill -9', { timeout: TIMEOUT_MS }, async (t) => {
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-crash-'));
  t.teardown(() => rm(dataDir, { recursive: true, force: true }));
  for await (const { name, faults } of runCampaign({ dataDir, rounds: 3, seed: 1 })) t.strictSame(faults, [], name);
});
