import type { Channel, Options } from 'amqplib';
import t from 'tap';
import { uniqueName } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { drain, publish } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

t.test('the standard exchanges exist, and can be redeclared but not deleted', async (t) => {
  const connection = await amqp.connect(t);
  const types = { direct: 'direct', fanout: 'fanout', topic: 'topic', headers: 'headers', match: 'headers' };
  for (const [suffix, type] of Object.entries(types)) {
    const name = `amq.${suffix}`;
    t.equal(await refusal(connection, (channel) => channel.checkExchange(name)), 'accepted');
    t.equal(await refusal(connection, (channel) => channel.assertExchange(name, type)), 'accepted');
  }
  t.equal(
    await refusal(connection, (channel) => channel.deleteExchange('amq.direct')),
    "403 exchange.delete: ACCESS_REFUSED - deletion of system exchange 'amq.direct' in vhost '/' not allowed",
  );
});

t.test('the amq. prefix is reserved', async (t) => {
  const name = uniqueName('amq.mine');
  t.equal(
    await refusal(await amqp.connect(t), (channel) => channel.assertExchange(name, 'direct')),
    `403 exchange.declare: ACCESS_REFUSED - exchange name '${name}' contains reserved prefix 'amq.*'`,
  );
});

t.test('the default exchange cannot be changed', async (t) => {
  const connection = await amqp.connect(t);
  const queue = await amqp.queue(t, await openChannel(connection));
  const uses: Record<string, (channel: Channel) => unknown> = {
    'exchange.declare': (channel) => channel.assertExchange('', 'direct'),
    'exchange.delete': (channel) => channel.deleteExchange(''),
    'queue.bind': (channel) => channel.bindQueue(queue, '', 'key'),
    'queue.unbind': (channel) => channel.unbindQueue(queue, '', queue),
  };
  for (const [method, use] of Object.entries(uses)) {
    t.equal(
      await refusal(connection, use),
      `403 ${method}: ACCESS_REFUSED - operation not permitted on the default exchange`,
    );
  }
});

t.test('a missing exchange gets 404, except from delete and unbind', async (t) => {
  const [connection, exchange] = [await amqp.connect(t), amqp.name(t)];
  const queue = await amqp.queue(t, await openChannel(connection));
  const uses: Record<string, (channel: Channel) => unknown> = {
    'exchange.declare': (channel) => channel.checkExchange(exchange),
    'queue.bind': (channel) => channel.bindQueue(queue, exchange, 'key'),
    'basic.publish': (channel) => channel.publish(exchange, 'key', Buffer.from('lost')),
  };
  for (const [method, use] of Object.entries(uses)) {
    t.equal(await refusal(connection, use), `404 ${method}: NOT_FOUND - no exchange '${exchange}' in vhost '/'`);
  }
  t.equal(await refusal(connection, (channel) => channel.deleteExchange(exchange)), 'accepted');
  t.equal(await refusal(connection, (channel) => channel.unbindQueue(queue, exchange, 'key')), 'accepted');
});

t.test('an unknown type closes only the channel', async (t) => {
  t.equal(
    await refusal(await amqp.connect(t), (channel) => channel.assertExchange(amqp.name(t), 'sideways')),
    "406 exchange.declare: PRECONDITION_FAILED - unknown exchange type 'sideways'",
  );
});

t.test('a redeclare must agree on the type and flags, but not on unknown arguments', async (t) => {
  const connection = await amqp.connect(t);
  const exchange = await amqp.exchange(t, await openChannel(connection), 'direct');
  const redeclare = (type: string, options: Options.AssertExchange = {}) =>
    refusal(connection, (channel) => channel.assertExchange(exchange, type, options));
  const inequivalent = (name: string, received: unknown, current: unknown) =>
    `406 exchange.declare: PRECONDITION_FAILED - inequivalent arg '${name}' for exchange '${exchange}' in vhost '/': ` +
    `received '${received}' but current is '${current}'`;
  t.equal(await redeclare('topic'), inequivalent('type', 'topic', 'direct'));
  t.equal(await redeclare('direct', { durable: false }), inequivalent('durable', false, true));
  t.equal(await redeclare('direct', { autoDelete: true }), inequivalent('auto_delete', true, false));
  t.equal(await redeclare('direct', { internal: true }), inequivalent('internal', true, false));
  t.equal(await redeclare('direct', { arguments: { 'x-unheard-of': 1 } }), 'accepted');
});

t.test('an internal exchange takes no publishes', async (t) => {
  const connection = await amqp.connect(t);
  const exchange = await amqp.exchange(t, await openChannel(connection), 'fanout', { internal: true });
  t.equal(
    await refusal(connection, (channel) => publish(channel, [exchange, ''], 'lost')),
    `403 basic.publish: ACCESS_REFUSED - cannot publish to internal exchange '${exchange}' in vhost '/'`,
  );
});

t.test('if-unused guards a delete, and a delete takes the bindings with it', async (t) => {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const [exchange, queue] = [await amqp.exchange(t, channel, 'fanout'), await amqp.queue(t, channel)];
  await channel.bindQueue(queue, exchange, '');
  t.equal(
    await refusal(connection, (other) => other.deleteExchange(exchange, { ifUnused: true })),
    `406 exchange.delete: PRECONDITION_FAILED - exchange '${exchange}' in vhost '/' in use`,
  );
  await publish(channel, [exchange, ''], 'before');
  await channel.deleteExchange(exchange);
  await channel.assertExchange(exchange, 'fanout');
  await publish(channel, [exchange, ''], 'after');
  t.strictSame(await drain(channel, queue), ['before']);
});

t.test('an auto-delete exchange goes with its last binding', async (t) => {
  const channel = await amqp.channel(t);
  const declare = () => amqp.exchange(t, channel, 'direct', { autoDelete: true });
  const [unbound, orphaned, queue] = [await declare(), await declare(), await amqp.queue(t, channel)];
  await channel.unbindQueue(queue, unbound, 'never bound');
  for (const key of ['a', 'b']) await channel.bindQueue(queue, unbound, key);
  await channel.bindQueue(queue, orphaned, 'a');

  await channel.unbindQueue(queue, unbound, 'a');
  t.equal(await amqp.exists('exchange', unbound), true);
  await channel.unbindQueue(queue, unbound, 'b');
  t.equal(await amqp.exists('exchange', unbound), false);
  await channel.deleteQueue(queue);
  t.equal(await amqp.exists('exchange', orphaned), false);
});

t.test('a durable queue can be bound to a transient exchange', async (t) => {
  const channel = await amqp.channel(t);
  const [exchange, queue] = [
    await amqp.exchange(t, channel, 'fanout', { durable: false }),
    await amqp.queue(t, channel),
  ];
  await channel.bindQueue(queue, exchange, '');
  await publish(channel, [exchange, ''], 'routed', { persistent: true });
  t.strictSame(await drain(channel, queue), ['routed']);
});
