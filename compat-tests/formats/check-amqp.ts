import type { Channel, GetMessage, Message } from 'amqplib';
import type { Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { type Stage, USER } from './stage.ts';

const textsOf = (messages: readonly Message[]): string[] => messages.map(({ content }) => content.toString());

/** Takes so many messages, and then expects no more. */
async function drain(channel: Channel, queue: string, count: number): Promise<GetMessage[]> {
  const messages: GetMessage[] = [];
  const get = () => channel.get(queue, { noAck: true });
  while (messages.length < count) messages.push(await eventually(get, `message ${messages.length} of ${queue}`));
  const extra = await get();
  return extra ? [...messages, extra] : messages;
}

export async function checkAmqp(t: Test, { api, channel: openChannel }: Stage): Promise<void> {
  const channel = await openChannel();
  const classic = await drain(channel, 'classic', 3);
  t.strictSame(textsOf(classic), ['classic-0', 'classic-2', 'classic-3']);
  t.match(classic[0], {
    fields: { redelivered: true },
    properties: { contentType: 'text/plain', headers: { index: 0 } },
  });
  t.strictSame(textsOf(await drain(channel, 'quorum', 3)).sort(), ['quorum-0', 'quorum-2', 'quorum-urgent']);
  t.strictSame(textsOf(await drain(channel, 'joined', 2)), ['joined-0', 'joined-2']);
  t.strictSame(textsOf(await drain(channel, 'ranked', 3)), ['priority-5', 'priority-1', 'priority-0']);
  const streamed: Message[] = [];
  await channel.prefetch(10);
  await channel.consume('stream', (message) => streamed.push(message), { arguments: { 'x-stream-offset': 'first' } });
  await eventually(() => streamed.length === 3, 'the stream');
  t.strictSame(textsOf(streamed), ['stream-0', 'stream-1', 'stream-2']);
  t.strictSame(await drain(channel, 'later', 0), [], 'the delay has not run out');

  channel.publish('topic', 'key', Buffer.from('by two exchanges'));
  channel.publish('headers', '', Buffer.from('by header'), { headers: { kind: 'a' } });
  channel.publish('x-consistent-hash', 'any', Buffer.from('by hash'));
  for (const text of ['dropped', 'kept']) channel.sendToQueue('capped-1', Buffer.from(text));
  channel.sendToQueue('joined', Buffer.from('joined-3'));
  await channel.waitForConfirms();
  t.strictSame(textsOf(await drain(channel, 'routed', 3)), ['by two exchanges', 'by header', 'by hash']);
  t.strictSame(textsOf(await drain(channel, 'capped-1', 1)), ['kept']);
  t.strictSame(textsOf(await drain(channel, 'forwarded', 4)), ['joined-0', 'joined-1', 'joined-2', 'joined-3']);

  t.match(await api.get('/cluster-name'), { name: 'fixture' });
  t.match(await api.get('/vhosts/shop'), { description: 'The shop', default_queue_type: 'quorum' });
  t.match(await api.get('/policies'), [{ name: 'cap', definition: { 'max-length': 5 } }]);
  t.equal((await api.as('guest', 'guest').request('GET', '/whoami')).status, 401);
  t.match(await api.as(USER.username, USER.password).get('/whoami'), { tags: ['monitoring'] });
  const shop = await openChannel('shop', USER);
  t.strictSame(textsOf(await drain(shop, 'ann-inbox', 1)), ['for ann']);
  await t.rejects(shop.assertQueue('not-anns'), { code: 403 });
}

export async function checkAmqpLater(t: Test, { channel: openChannel }: Stage): Promise<void> {
  const channel = await openChannel();
  t.strictSame(textsOf(await drain(channel, 'later', 1)), ['delayed']);
  t.match(await drain(channel, 'dead', 1), [{ properties: { headers: { 'x-first-death-reason': 'expired' } } }]);
}
