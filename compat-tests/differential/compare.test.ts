import { readFileSync } from 'node:fs';
import t from 'tap';
import { startBroker } from '../../src/index.ts';
import { compare, describeDifference, shrink } from './compare.ts';
import { DOCUMENTED_DIFFERENCES } from './documented.ts';
import { generate } from './generate.ts';
import type { Operation } from './operations.ts';
import { type Player, playerFor } from './play.ts';

const broker = await startBroker({ kafkaInitialRebalanceDelay: 0, logLevel: 'silent' });
t.teardown(() => broker.stop());
const faithful = playerFor(broker.endpoints.amqp);

/** Stands for a broker that drops a message which it should requeue. It does not wait for what it will never do. */
const lossy: Player = (operations, { expected: _, ...pace }) =>
  faithful(JSON.parse(JSON.stringify(operations).replaceAll('"requeue":true', '"requeue":false')), pace);

const OPERATIONS: Operation[] = [
  { channel: 0, method: 'exchange.declare', exchange: '@x', type: 'topic', options: {} },
  { channel: 0, method: 'queue.declare', queue: '@q', options: { arguments: { 'x-max-length': 5 } } },
  { channel: 0, method: 'confirm.select' },
  { channel: 0, method: 'basic.publish', exchange: '', key: '@q', body: 'm', options: { mandatory: true } },
  { channel: 1, method: 'basic.get', queue: '@q', options: {} },
  { channel: 1, method: 'basic.reject', nth: 0, options: { requeue: true } },
  { channel: 0, method: 'get until empty', queue: '@q' },
];

t.test('a seed and an index fix a sequence', async (t) => {
  t.strictSame(generate('seed', 1), generate('seed', 1));
  t.notSame(generate('seed', 1), generate('seed', 2));
});

t.test('a broker agrees with itself', async (t) => {
  t.strictSame(await compare({ reference: faithful, subject: faithful }, OPERATIONS), { kind: 'same' });
});

t.test('a lost message is found, and shown with only the operations that lose it', async (t) => {
  const players = { reference: faithful, subject: lossy };
  const verdict = await compare(players, OPERATIONS);
  if (verdict.kind !== 'different') throw new Error(`the verdict is ${verdict.kind}`);
  t.strictSame(describeDifference(await shrink(players, verdict.difference)).split('\n'), [
    "  channel 0  queue.declare  { queue: '@q', options: { arguments: {} } }",
    "  channel 0  basic.publish  { exchange: '', key: '@q', body: 'm', options: {} }",
    "  channel 1  basic.get  { queue: '@q', options: {} }",
    '  channel 1  basic.reject  { nth: 0, options: { requeue: true } }',
    'The last operation gave:',
    '  queue @q',
    '    reference  { consumerCount: 0, messageCount: 1 }',
    '    subject    { consumerCount: 0, messageCount: 0 }',
  ]);
});

t.test('the manual states each difference that is let pass', async (t) => {
  const manual = readFileSync(new URL('../../docs/compatibility.md', import.meta.url), 'utf8').replace(/\s+/g, ' ');
  for (const { statement } of DOCUMENTED_DIFFERENCES) t.ok(manual.includes(statement), statement);
});
