// npm run fixture:write
// Adds the next fixture, in the formats of this source. Those before it stay as they are, and must keep opening.
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { filesIn } from '../../src/storage-tools/test-support/sample-directory.ts';
import { pack } from './archive.ts';
import { ADMIN, FIXTURE_TIME_MS, type FixtureFacts, openStage, type Stage, setDate } from './stage.ts';
import { storedVersions } from './versions.ts';
import { writeNewerAmqp, writeOlderAmqp } from './write-amqp.ts';
import { writeBulk, writeNewerKafka, writeOlderKafka } from './write-kafka.ts';
import { writeNewerNative, writeOlderNative } from './write-native.ts';

const FIXTURES = fileURLToPath(new URL('./fixtures/', import.meta.url));
/** A broker makes these again. */
const LEFT_OUT = /(lock|lock\.mdb|reserve)$/;

const dataDir = mkdtempSync(join(tmpdir(), 'headrace-fixture-'));

async function inOneRun<T>(write: (stage: Stage) => Promise<T>): Promise<T> {
  const admin = { adminUser: ADMIN.username, adminPassword: ADMIN.password };
  const stage = await openStage(dataDir, { ...admin, retentionCheckInterval: '50ms' });
  return write(stage).finally(() => stage.close());
}

setDate(FIXTURE_TIME_MS);
try {
  await inOneRun((stage) => writeBulk(stage, 'large'));
  const token = await inOneRun(async (stage) => {
    await writeOlderKafka(stage);
    await writeOlderNative(stage);
    await writeBulk(stage, 'small');
    return writeOlderAmqp(stage);
  });
  await inOneRun(async (stage) => {
    await writeNewerNative(stage);
    await writeNewerAmqp(stage);
    const facts: FixtureFacts = { versions: storedVersions(), token, ...(await writeNewerKafka(stage)) };
    // Taken in one turn while clients are connected, and so what `kill -9` would leave.
    const archive = pack(new Map([...filesIn(dataDir)].filter(([name]) => !LEFT_OUT.test(name))));
    const stem = join(FIXTURES, String(readdirSync(FIXTURES).filter((name) => name.endsWith('.json')).length + 1));
    writeFileSync(`${stem}.tar.gz`, archive);
    writeFileSync(`${stem}.json`, `${JSON.stringify(facts, undefined, 2)}\n`);
    console.log(`Wrote ${stem}.tar.gz, of ${archive.length} bytes`);
  });
} finally {
  rmSync(dataDir, { recursive: true, force: true });
}
