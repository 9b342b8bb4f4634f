import { startTestBroker } from 'headrace/testing';
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest';

const broker = await startTestBroker({ childProcess: true }); // out of reach of fake timers
beforeEach(() => broker.reset());
afterEach(() => vi.useRealTimers());
afterAll(() => broker.stop());

test('a reminder is due after an hour', async () => {
  vi.useFakeTimers();
  const [later, due] = [broker.queue('later'), broker.queue('due')];
  await due.create();
  await later.create({ arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'due' } });
  await later.seed([{ json: { user: 7 }, properties: { expiration: '3600000' } }]);

  await broker.clock.advance('59m');
  expect(await due.messages()).toEqual([]);
  await broker.clock.advance('1m');
  expect(await due.messages()).toMatchObject([{ json: { user: 7 } }]);
});
