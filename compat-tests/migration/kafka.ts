/** Takes a real Kafka through `headrace migrate kafka`, with the command killed once and Headrace killed once. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { Side } from '../../src/migrate/kafka/test-support/copy-rig.ts';
import { LATEST } from '../kafka/test-support/wire.ts';
import { startKafka } from '../peers/kafka.ts';
import { eventually } from '../support/eventually.ts';
import { headraceCommand, spawnHeadrace } from '../support/headrace-process.ts';
import { fillKafka, readCommitted, TOPICS } from './kafka-source.ts';

t.setTimeout(600_000);

const entry = process.env.HEADRACE_ENTRY;
const folder = await mkdtemp(join(tmpdir(), 'headrace-migrate-kafka-'));
const properties = {
  'log.retention.hours': -1,
  'log.cleaner.backoff.ms': 100,
  'group.initial.rebalance.delay.ms': 0,
  'offsets.topic.num.partitions': 2,
  'transaction.state.log.num.partitions': 1,
};
const starts = [startKafka({ properties, heapMb: 512 }), spawnHeadrace({ entry, dataDir: folder })] as const;
const [kafka, firstHeadrace] = await Promise.all(starts);
let headrace = firstHeadrace;
const source = await Side.at(kafka.endpoint);
const sides = [source];
const children = [];
t.teardown(async () => {
  for (const child of children) child.kill('SIGKILL');
  await Promise.all(sides.map((side) => side.close()));
  await Promise.all([kafka.stop(), headrace.stop()]);
  await rm(folder, { recursive: true, force: true });
});

async function headraceSide() {
  sides.push(await Side.at(headrace.endpoints.kafka));
  return sides.at(-1);
}

function migrate(...flags) {
  const words = ['migrate', 'kafka', '--from', kafka.endpoint, '--url', headrace.endpoints.http, '--json', ...flags];
  const { command, args } = headraceCommand(words, entry);
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  children.push(child);
  const ending = Promise.all([text(child.stdout), once(child, 'exit')]);
  return { child, ended: ending.then(([output, [code]]) => ({ code, report: output && JSON.parse(output) })) };
}

/** Of the topic that takes the most rounds. */
async function copiedSoFar(session) {
  return Math.max(0, (await session.listOffset({ name: 'slow' }, LATEST)).offset);
}

const identityOf = ({ topic, partition, key, value, timestamp, headers }) =>
  `${topic} ${partition} ${timestamp} ${key} ${value === null ? 'null' : `"${value}"`} ${Object.entries(headers)}`;

function inOrder(messages) {
  const byPartition = (a, b) => a.topic.localeCompare(b.topic) || a.partition - b.partition;
  return messages.toSorted(byPartition).map(identityOf);
}

const commits = await fillKafka(source);
const slowCount = TOPICS.slow.count;

await t.test('a dry run lists the work, and changes nothing', async (t) => {
  const { code, report } = await migrate('--dry-run').ended;
  t.same([code, report.topics.map(({ name }) => name)], [0, Object.keys(TOPICS).sort()]);
  t.same(await (await headraceSide()).admin.listTopics(), []);
});

await t.test('the copy outlasts kill -9 of the command, and then of Headrace', async (t) => {
  const session = await (await headraceSide()).session();
  const first = migrate();
  await eventually(() => copiedSoFar(session), 'the first records', { timeoutMs: 120_000 });
  first.child.kill('SIGKILL');
  await first.ended;
  const before = await copiedSoFar(session);
  t.ok(before < slowCount, `the command was killed at ${before} of ${slowCount}`);

  const second = migrate('--follow');
  const hasGoneOn = async () => (await copiedSoFar(session)) > before && copiedSoFar(session);
  const reached = await eventually(hasGoneOn, 'the second run', { timeoutMs: 120_000 });
  await headrace.kill();
  t.ok(reached < slowCount, `Headrace was killed at about ${reached}`);
  headrace = await spawnHeadrace({
    entry,
    dataDir: folder,
    args: ['--kafka-port', headrace.endpoints.kafka.split(':')[1]],
  });

  await source.send('orders', ['written during the copy']);
  await commits.moveOn();
  second.child.kill('SIGINT');
  const { code, report } = await second.ended;
  t.equal(code, 0, JSON.stringify(code === 0 ? 'the copy is complete' : report));
  t.same(
    report.topics.filter(({ hasSameOffsets }) => !hasSameOffsets).map(({ name }) => name),
    ['payments', 'state', 'trimmed'],
  );
  t.same(report.notCopied.map(({ name }) => name).sort(), [
    '__consumer_offsets',
    '__transaction_state',
    'orders: min.insync.replicas',
  ]);
});

await t.test('each group goes on at exactly the next record', async (t) => {
  const target = await headraceSide();
  const all = await readCommitted(source);
  t.ok(all.length > 100_000, `${all.length} records`);
  const resume = async ([groupId, offsets]) => {
    const startOf = ({ topic, partition }) => offsets[topic]?.[partition] ?? 0;
    const expected = inOrder(all.filter((each) => each.topic in offsets && Number(each.offset) >= startOf(each)));
    const { messages } = await target.consume(groupId, Object.keys(offsets));
    await eventually(() => messages.length >= expected.length, `the records of ${groupId}`, { timeoutMs: 120_000 });
    const got = inOrder(messages);
    const wrong = got.findIndex((identity, at) => identity !== expected[at]);
    t.same([got.length, got[wrong]], [expected.length, expected[wrong]], `${groupId} reads ${expected.length} records`);
  };
  const everything = Object.fromEntries(Object.keys(TOPICS).map((topic) => [topic, []]));
  await Promise.all(Object.entries({ ...commits.byGroup, newcomer: everything }).map(resume));
  const bounds = await Promise.all(Object.keys(TOPICS).map((topic) => target.admin.fetchTopicOffsets(topic)));
  t.equal(
    bounds.flat().reduce((sum, { high }) => sum + Number(high), 0),
    all.length,
    'and Headrace holds no more',
  );
});

await t.test("topics have their configs, and the broker's endless retention", async (t) => {
  const target = await headraceSide();
  for (const topic of Object.keys(TOPICS)) {
    t.same(await target.configs(topic), { ...(await source.configs(topic)), 'retention.ms': '-1' }, topic);
  }
});
