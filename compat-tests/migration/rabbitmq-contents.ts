import type { ConfirmChannel, GetMessage, Options } from 'amqplib';
import { numbered } from '../../src/migrate/test-support/brokers.ts';
import { passwordHash } from '../../src/migrate/test-support/password-hash.ts';
import type { ManagementClient } from '../amqp/test-support/management-client.ts';
import { eventually } from '../support/eventually.ts';

export const HASHES = ['sha256', 'sha512', 'md5'];
export const ORDERS = 100_000;
/** Each queue's messages are its name and a number. */
export const BACKLOGS = {
  orders: ORDERS,
  'orders.retry': 50,
  payments: 3000,
  single: 3000,
  guarded: 600,
  fleeting: 50,
  ranked: 5,
};

const ofType = (type: string, more = {}): Options.AssertQueue => ({ arguments: { 'x-queue-type': type, ...more } });

const QUEUES: Record<string, Options.AssertQueue> = {
  orders: {},
  'orders.retry': { messageTtl: 3_600_000, deadLetterExchange: 'shop' },
  payments: ofType('quorum'),
  single: ofType('quorum', { 'x-single-active-consumer': true }),
  guarded: ofType('quorum'),
  fleeting: { autoDelete: true },
  ranked: { maxPriority: 5 },
  exact: {},
  audit: ofType('stream'),
};

async function addUsersAndPolicies(api: ManagementClient): Promise<void> {
  for (const name of HASHES) {
    const hash = { password_hash: passwordHash(name, `${name}-password`), tags: 'management' };
    await api.put(`/users/${name}`, { ...hash, hashing_algorithm: `rabbit_password_hashing_${name}` });
    await api.put(`/permissions/%2F/${name}`, { configure: '^orders', write: '.*', read: '.*' });
    await api.as(name, `${name}-password`).get('/whoami');
  }
  const onOrders = { pattern: '^orders$', 'apply-to': 'queues' };
  await api.put('/policies/%2F/orders', { ...onOrders, definition: { 'dead-letter-exchange': 'retry' } });
  await api.put('/operator-policies/%2F/cap', { ...onOrders, definition: { 'max-length': 1_000_000 } });
}

/** Gives RabbitMQ what a small shop would have. */
export async function furnish(api: ManagementClient, channel: ConfirmChannel): Promise<void> {
  await addUsersAndPolicies(api);
  for (const [queue, options] of Object.entries(QUEUES)) await channel.assertQueue(queue, options);
  for (const [exchange, queue] of [
    ['shop', 'orders'],
    ['retry', 'orders.retry'],
  ] as const) {
    await channel.assertExchange(exchange, 'topic');
    await channel.bindQueue(queue, exchange, 'order.#');
  }
  const fill = async (queue: keyof typeof BACKLOGS): Promise<void> => {
    const [exchange, key] = queue.startsWith('orders') ? ['shop', 'order.placed'] : ['', queue];
    for (const [index, body] of numbered(BACKLOGS[queue], queue).entries()) {
      const properties = { persistent: index % 2 === 0, ...(queue === 'ranked' && { priority: index }) };
      channel.publish(exchange, key, Buffer.from(body), properties);
      if (index % 5000 === 0) await channel.waitForConfirms();
    }
    await channel.waitForConfirms();
  };
  const retries = BACKLOGS['orders.retry'];
  await fill('orders.retry');
  for (let count = 0; count < retries; count++) channel.reject((await channel.get('orders')) as GetMessage, false);
  await eventually(async () => (await channel.checkQueue('orders.retry')).messageCount === retries, 'the retries');
  for (const queue of ['orders', 'payments', 'single', 'guarded', 'fleeting', 'ranked'] as const) await fill(queue);
}
