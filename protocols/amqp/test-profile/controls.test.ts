import t from 'tap';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { depthOf, send } from '../test-support/cluster-rig.ts';
import { connect, startHandler, until } from '../test-support/harness.ts';

const MINUTE_MS = 60_000;
const interceptor = () => undefined;

function apiOf({ running, logger }: Awaited<ReturnType<typeof startHandler>>) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}`, host: 'localhost' };
  return async (method: string, path: string, body = {}) => {
    const request = { method, path: `/api${path}`, query: new URLSearchParams(), isLoopback: true, logger };
    const response = await running.http.handle({
      ...request,
      header: (name) => headers[name],
      body: async () => Buffer.from(JSON.stringify(body)),
    });
    let text = '';
    for await (const piece of response.body ?? '') text += piece;
    return text && JSON.parse(text);
  };
}

t.test('reset leaves the definitions of a first start, and the connections open', async (t) => {
  const rig = await startHandler(t, { virtualHosts: ['configured'] }, { interceptor });
  const api = apiOf(rig);
  const definitions = async () => ({ ...(await api('GET', '/definitions')), permissions: undefined });
  const first = await definitions();
  const client = await connect(rig.url);
  const { channel } = client;
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  for (const type of ['classic', 'quorum', 'stream'])
    await channel.assertQueue(type, { arguments: { 'x-queue-type': type } });
  await channel.assertQueue('joined', { arguments: { 'x-topic': 'orders' } });
  await channel.assertQueue('mine', { exclusive: true });
  await channel.bindQueue('classic', 'later', '');
  await channel.bindExchange('amq.topic', 'amq.direct', 'k');
  channel.publish('later', '', Buffer.from('a'), { headers: { 'x-delay': MINUTE_MS } });
  await send(client, 'classic', 'held');
  const deliveries = [];
  await channel.consume('classic', (message) => deliveries.push(message));
  await api('PUT', '/policies/%2F/p', { pattern: '.', definition: { 'max-length': 5 } });
  await api('PUT', '/operator-policies/%2F/p', { pattern: '.', definition: { 'max-length': 5 } });
  await api('PUT', '/parameters/forwarder/%2F/f', { value: { topic: 'orders', exchange: 'amq.topic' } });
  await api('PUT', '/vhosts/made');
  await api('PUT', '/vhosts/%2F', { default_queue_type: 'quorum' });
  await api('DELETE', '/vhosts/configured');
  await api('PUT', '/cluster-name', { name: 'renamed' });
  t.notSame(await definitions(), first);

  await (await rig.running.testControls()).reset();
  t.same(await definitions(), first);
  t.same([await api('GET', '/operator-policies'), rig.view.subscriptions.ownedBy('amqp-queue')], [[], []]);
  await until(() => deliveries.at(-1) === null);
  channel.ack(deliveries[0]);
  t.match(await channel.assertQueue('mine'), { messageCount: 0 }, 'a late acknowledgement does no harm');
});

t.test('what the message clock fires has finished once the handler has settled', async (t) => {
  const messageClock = new ManualClock();
  const { url, running } = await startHandler(t, {}, { interceptor, messageClock });
  const { settled } = await running.testControls();
  const advance = async (minutes: number) => {
    await settled();
    for (let step = 0; step < minutes; step++) {
      messageClock.advance(MINUTE_MS);
      await settled();
    }
  };
  const client = await connect(url);
  const { channel } = client;
  const waitThen = (minutes: number, next: string) => ({
    messageTtl: minutes * MINUTE_MS,
    deadLetterExchange: '',
    deadLetterRoutingKey: next,
  });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('first', waitThen(10, 'second'));
  await channel.assertQueue('second', waitThen(15, 'work'));
  await channel.assertQueue('work');
  await channel.assertQueue('brief', { expires: 30 * MINUTE_MS });
  await channel.bindQueue('first', 'later', '');
  for (let count = 0; count < 3000; count++)
    channel.publish('later', '', Buffer.from('a'), { headers: { 'x-delay': 5 * MINUTE_MS } });
  await channel.waitForConfirms();
  await advance(29);
  t.same([await depthOf(client, 'second'), await depthOf(client, 'work')], [3000, 0]);
  await advance(1);
  t.equal(await depthOf(client, 'work'), 3000);
  await t.rejects(channel.checkQueue('brief'), { code: 404 });
});
