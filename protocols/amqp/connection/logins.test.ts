import amqp from 'amqplib';
import t from 'tap';
import { hashPassword } from '../../../broker/users/passwords.ts';
import { connect, startHandler } from '../test-support/harness.ts';

const ANONYMOUS = { credentials: { mechanism: 'ANONYMOUS', response: () => Buffer.alloc(0) } };

t.test("changing guest's password shuts out ANONYMOUS too, and leaves open connections alone", async (t) => {
  const { url, users } = await startHandler(t);
  const { channel } = await connect(url);
  await users.put({ name: 'guest', password: hashPassword('changed'), tags: [] });
  await t.rejects(amqp.connect(url), /403/);
  await t.rejects(amqp.connect(url, ANONYMOUS), /403/);
  await t.resolves(connect(url.replace('//', '//guest:changed@')));
  await t.resolves(channel.assertQueue('q'));
});

t.test('a permission that is taken away stops the next publish on an open channel', async (t) => {
  const { url, users, logger } = await startHandler(t);
  const { channel } = await connect(url);
  channel.publish('amq.direct', '', Buffer.from('allowed'));
  await channel.waitForConfirms();
  await users.deletePermission('guest', '/');
  channel.publish('amq.direct', '', Buffer.from('refused'));
  await t.rejects(channel.checkExchange('amq.direct'), /write access to exchange 'amq.direct'/);
  t.match(logger.lines.at(-1), { level: 'warn', fields: { replyCode: 403, reason: /for user 'guest'/ } });
});

t.test('joining a queue to a topic needs the right to read and write that name', async (t) => {
  const { url, users } = await startHandler(t);
  await users.put({ name: 'guest', password: hashPassword('guest'), tags: [] });
  const join = async (write: string, read: string) => {
    await users.putPermission({ user: 'guest', virtualHost: '/', configure: '.*', write, read });
    return (await connect(url)).channel.assertQueue('q', { arguments: { 'x-topic': 'orders' } });
  };
  await t.rejects(join('.*', '^q$'), /read access to topic 'orders'/);
  await t.rejects(join('^q$', '.*'), /write access to topic 'orders'/);
});
