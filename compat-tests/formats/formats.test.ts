import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { examine } from '../../src/storage-tools/examine.ts';
import { reportOf } from '../../src/storage-tools/report.ts';
import { unpack } from './archive.ts';
import { checkAmqp, checkAmqpLater } from './check-amqp.ts';
import { checkKafka, checkKafkaLater, checkKafkaLogins } from './check-kafka.ts';
import { checkNative, checkNativeLater } from './check-native.ts';
import { FIXTURE_TIME_MS, type FixtureFacts, HOUR_MS, openStage, setDate } from './stage.ts';
import { storedVersions } from './versions.ts';

const FIXTURES = fileURLToPath(new URL('./fixtures/', import.meta.url));
const PATIENCE = { timeout: 120_000 };
const numbers = readdirSync(FIXTURES).flatMap((name) => (name.endsWith('.json') ? Number.parseInt(name, 10) : []));
const factsOf = (number: number): FixtureFacts => JSON.parse(readFileSync(join(FIXTURES, `${number}.json`), 'utf8'));
const verify = async (dataDirectory: string) => reportOf(await examine({ dataDirectory }, () => {})).damage;
t.setTimeout(180_000);

t.test("the latest fixture has today's format versions", async (t) => {
  const advice = 'after raising a version, add a fixture with `npm run fixture:write`, and keep the others';
  t.strictSame(storedVersions(), factsOf(Math.max(...numbers)).versions, advice);
});

for (const number of numbers) {
  t.test(`fixture ${number} opens whole`, PATIENCE, async (t) => {
    const [dataDir, facts] = [t.testdir(), factsOf(number)];
    unpack(readFileSync(join(FIXTURES, `${number}.tar.gz`)), dataDir);
    t.strictSame(await verify(dataDir), []);

    const openAt = async (t, elapsedMs: number, options = {}) => {
      const resetDate = setDate(FIXTURE_TIME_MS + elapsedMs);
      t.teardown(resetDate);
      const stage = await openStage(dataDir, options);
      t.teardown(() => stage.close());
      return stage;
    };
    await t.test('ten minutes after it was written', PATIENCE, async (t) => {
      const stage = await openAt(t, HOUR_MS / 6);
      await checkKafka(t, stage, facts);
      await checkAmqp(t, stage);
      await checkNative(t, stage);
    });
    await t.test('once its delays, TTLs and timeouts have run out', PATIENCE, async (t) => {
      const stage = await openAt(t, 2 * HOUR_MS, { requireLogin: true });
      await checkKafkaLogins(t, stage);
      await checkKafkaLater(t, stage);
      await checkAmqpLater(t, stage);
      await checkNativeLater(t, stage, facts);
    });
    t.strictSame(await verify(dataDir), []);
  });
}
