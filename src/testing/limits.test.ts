import t from 'tap';
import { brokerFor } from './test-support/clients.ts';

const MIB = 1024 * 1024;
const TOO_MUCH = { code: 'invalid', message: /more than can be shown/ };

t.test('a command over HTTP may have 64 MiB', async (t) => {
  const broker = await brokerFor(t);
  const post = (bytes) =>
    fetch(`${broker.endpoints.http}/.test/info`, { method: 'POST', body: Buffer.alloc(bytes, ' ') });
  t.match(await (await post(64 * MIB)).json(), { endpoints: broker.endpoints });
  t.equal((await post(64 * MIB + 1)).status, 413);
});

t.test('more than 100,000 messages or 64 MiB are refused, and never cut short', async (t) => {
  const broker = await brokerFor(t);
  const [many, large] = [broker.topic('many'), broker.topic('large')];
  await many.seed(Array(100_001).fill(''));
  await t.rejects(many.messages(), TOO_MUCH);
  await large.seed(Array(68).fill('x'.repeat(1_000_000)));
  await t.rejects(large.waitForMessages(1), TOO_MUCH);
});

t.test('a wait may take 100 s, and an advance 366 days', async (t) => {
  const broker = await brokerFor(t);
  const queue = broker.queue('q');
  await queue.create();
  await t.resolves(queue.waitUntilDrained({ timeout: '100s' }));
  await t.rejects(queue.waitUntilDrained({ timeout: 100_001 }), { code: 'invalid', message: /at most 100s/ });
  await t.resolves(broker.clock.advance('366d'));
  await t.rejects(broker.clock.advance('367d'), { code: 'invalid', message: /at most 366d/ });
});

t.test('10,000 faults may be set between resets, even if they are cleared', async (t) => {
  const broker = await brokerFor(t);
  const add = () => broker.fault({ effect: 'nack', request: 'basic.publish' });
  for (let count = 0; count < 10_000; count++) await (await add()).clear();
  await t.rejects(add(), { code: 'invalid', message: /10000 faults/ });
  await broker.reset();
  await t.resolves(add());
});
