import assert from 'node:assert/strict';
import { connect, type Socket } from 'node:net';
import { Client } from '../../src/client/index.ts';
import { freshName, type Load, settle, visits } from './load.ts';
import { Tally } from './tally.ts';

const PROTOCOLS = ['kafka', 'amqp', 'native', 'http'];
const ALL = { configure: '.*', write: '.*', read: '.*' };

const monitoring = visits('http: monitoring', 1000, async (site) => {
  for (const path of ['/overview', '/queues', '/connections', '/channels', '/definitions']) await site.api('GET', path);
  return 0;
});

/** The virtual host is deleted under a client that is still connected. */
const tenants = visits('http: users and virtual hosts', 1000, async (site) => {
  const [tally, name] = [new Tally(), freshName('tenant')];
  const login = { username: name, password: freshName('password') };
  await site.api('PUT', `/vhosts/${name}`, {});
  await site.api('PUT', `/users/${name}`, { password: login.password, tags: 'policymaker' });
  await site.api('PUT', `/permissions/${name}/${name}`, ALL);
  await site.api('PUT', `/policies/${name}/short`, { pattern: `^${name}`, definition: { 'max-length': 10 } }, login);
  await site.api('PUT', `/queues/${name}/${name}`, { durable: true }, login);
  const connection = await site.amqp(name, login);
  const closed = new Promise((resolve) => connection.once('close', resolve));
  const channel = await connection.createChannel();
  await channel.consume(name, (message) => message && tally.receive(message.content), { noAck: true });
  const payload = tally.next(500).toString('base64');
  const message = { routing_key: name, properties: {}, payload, payload_encoding: 'base64' };
  await site.api('POST', `/exchanges/${name}/amq.default/publish`, message, login);
  await settle(tally);
  await site.api('DELETE', `/vhosts/${name}`);
  await site.api('DELETE', `/users/${name}`);
  await closed;
  return tally.sentCount;
});

const ended = (socket: Socket): Promise<unknown> =>
  new Promise((resolve) =>
    socket
      .on('error', () => {})
      .on('close', resolve)
      .resume(),
  );

const mistakes = visits('all: wrong passwords and bytes', 1000, async (site) => {
  const login = { username: freshName('nobody'), password: 'wrong' };
  await assert.rejects(site.amqp('/', login), /ACCESS.REFUSED/);
  await assert.rejects(site.api('GET', '/overview', undefined, login), /: 401 /);
  const admin = site.kafka({ sasl: { mechanism: 'plain', ...login }, retry: { retries: 0 } }).admin();
  await assert.rejects(admin.connect(), { name: 'KafkaJSSASLAuthenticationError' }).finally(() => admin.disconnect());
  const client = new Client(site.broker.endpoints.native, { ...site.nativeOptions, login });
  await assert
    .rejects(client.createProducer({ topic: 'any' }), { code: 'AuthenticationError' })
    .finally(() => client.close());
  for (const protocol of PROTOCOLS) {
    await ended(connect(site.addressOf(protocol)).end());
    await ended(connect(site.addressOf(protocol)).end(Buffer.from([0x16, 3, 1])));
    await ended(site.socket(protocol).end('not this protocol\r\n\r\n'));
  }
  return 0;
});

export const OTHER_LOADS: Load[] = [monitoring, tenants, mistakes];
