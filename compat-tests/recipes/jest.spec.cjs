const { startTestBroker } = require('headrace/testing');

jest.useFakeTimers();

let broker;
beforeAll(async () => {
  broker = await startTestBroker({ childProcess: true }); // out of reach of fake timers
});
beforeEach(() => broker.reset());
afterAll(() => broker.stop());

test('what was stored survives a crash', async () => {
  await broker.topic('orders').seed(['first', 'second']);

  await broker.crash();
  await broker.restart();

  const messages = await broker.topic('orders').waitForMessages(2);
  expect(messages.map(({ text }) => text)).toStrictEqual(['first', 'second']);
});
