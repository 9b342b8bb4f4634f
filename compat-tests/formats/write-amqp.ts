import { eventually } from '../support/eventually.ts';
import { HOUR_MS, type Stage, USER } from './stage.ts';

const PERSISTENT = { persistent: true };
const QUEUES = {
  classic: {},
  ranked: { 'x-max-priority': 5 },
  quorum: { 'x-queue-type': 'quorum' },
  stream: { 'x-queue-type': 'stream' },
  expiring: { 'x-message-ttl': HOUR_MS, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
  joined: { 'x-topic': 'shared' },
  ...{ dead: {}, routed: {}, later: {}, forwarded: {}, 'capped-1': {} },
};

/** What ends up in ledger files. Resolves to the user's token. */
export async function writeOlderAmqp({ api, channel: openChannel }: Stage): Promise<string> {
  await api.put('/vhosts/shop', { description: 'The shop', default_queue_type: 'quorum' });
  await api.put(`/users/${USER.username}`, { password: USER.password, tags: 'monitoring' });
  await api.put(`/permissions/shop/${USER.username}`, { configure: '^ann-', write: '.*', read: '.*' });
  await api.put(`/permissions/%2F/${USER.username}`, { configure: '^$', write: '^$', read: '^events$' });
  await api.put('/cluster-name', { name: 'fixture' });
  await api.put('/policies/%2F/cap', { pattern: '^capped-', 'apply-to': 'queues', definition: { 'max-length': 5 } });
  await api.put('/operator-policies/%2F/tight', {
    pattern: '^capped-',
    'apply-to': 'queues',
    definition: { 'max-length': 1 },
  });
  await api.request('DELETE', '/users/guest');

  const shop = await openChannel('shop', USER);
  await shop.assertQueue('ann-inbox');
  shop.sendToQueue('ann-inbox', Buffer.from('for ann'), PERSISTENT);
  await shop.waitForConfirms();

  const channel = await openChannel();
  for (const [name, args] of Object.entries(QUEUES)) await channel.assertQueue(name, { arguments: args });
  for (const type of ['direct', 'topic', 'fanout', 'headers', 'x-consistent-hash'])
    await channel.assertExchange(type, type);
  await channel.assertExchange('delayed', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('routed', 'direct', 'key');
  await channel.bindQueue('routed', 'headers', '', { 'x-match': 'all', kind: 'a' });
  await channel.bindQueue('routed', 'x-consistent-hash', '1');
  await channel.bindExchange('direct', 'topic', '#');
  await channel.bindQueue('later', 'delayed', '');
  await channel.bindQueue('forwarded', 'fanout', '');

  const send = (queue: string, text: string, options = {}) =>
    channel.sendToQueue(queue, Buffer.from(text), { ...PERSISTENT, ...options });
  for (const queue of ['classic', 'quorum', 'stream', 'joined']) {
    for (const index of [0, 1, 2]) send(queue, `${queue}-${index}`, { contentType: 'text/plain', headers: { index } });
  }
  for (const priority of [1, 5, 0]) send('ranked', `priority-${priority}`, { priority });
  send('expiring', 'expires');
  channel.publish('delayed', '', Buffer.from('delayed'), { ...PERSISTENT, headers: { 'x-delay': HOUR_MS } });
  await channel.waitForConfirms();
  await api.put('/parameters/forwarder/%2F/relay', {
    value: { topic: 'shared', exchange: 'fanout', start: 'earliest' },
  });
  await eventually(async () => (await channel.checkQueue('forwarded')).messageCount === 3, 'the forwarder');
  return (await api.post(`/users/${USER.username}/tokens`, {})).token;
}

/** Leaves the first message of each queue unacknowledged, the second acknowledged and the rest ready. */
export async function writeNewerAmqp({ channel: openChannel }: Stage): Promise<void> {
  const [channel, closing] = [await openChannel(), await openChannel()];
  for (const queue of ['classic', 'quorum', 'joined']) {
    await eventually(() => channel.get(queue), `a message of ${queue}`);
    closing.ack(await eventually(() => closing.get(queue), `a message of ${queue}`));
  }
  await closing.close();
  channel.sendToQueue('classic', Buffer.from('classic-3'), PERSISTENT);
  channel.sendToQueue('quorum', Buffer.from('quorum-urgent'), { ...PERSISTENT, priority: 9 });
  await channel.waitForConfirms();
}
