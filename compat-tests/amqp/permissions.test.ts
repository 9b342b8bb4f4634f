import { createHash } from 'node:crypto';
import { once } from 'node:events';
import t from 'tap';
import { uniqueName } from '../support/target.ts';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { path } from './test-support/management-client.ts';
import { consume, publish, take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);
const { management } = amqp;

async function newUser(t, fields: object = {}) {
  const username = uniqueName('user');
  const route = await management.create(t, path`/users/${username}`, { password: 'secret', tags: '', ...fields });
  return {
    username,
    route,
    startOk: { response: Buffer.from(`\0${username}\0secret`) },
    connect: () => amqp.connect(t, { username, password: 'secret' }),
    permit: (configure: string, write: string, read: string) =>
      management.put(path`/permissions/${'/'}/${username}`, { configure, write, read }),
  };
}

/** What a refusal says was missing, such as `read exchange amq.direct`. */
async function missing(connection, action): Promise<string> {
  const text = await refusal(connection, action);
  return text.replace(
    /^403 \S+: ACCESS_REFUSED - (\w+) access to (\w+) '(.*)' in vhost '\/' refused for user '.+'$/,
    '$1 $2 $3',
  );
}

t.test('a user enters only a virtual host in which it has a permission', async (t) => {
  const { username, startOk } = await newUser(t);
  const client = await amqp.rawSocket(t);
  await client.requestOpen({ startOk });
  t.equal(
    await client.connectionRefusal(),
    `530 connection.open: NOT_ALLOWED - access to vhost '/' refused for user '${username}'`,
  );
});

t.test('each method asks for its permissions in order, and a change applies to an open connection', async (t) => {
  const admin = await amqp.channel(t);
  const [q, x, newQ, newX] = [
    await amqp.queue(t, admin),
    await amqp.exchange(t, admin, 'direct'),
    amqp.name(t),
    amqp.name(t),
  ];
  const binding = [`write queue ${q}`, `read exchange ${x}`];
  const link = [`write exchange ${x}`, 'read exchange amq.direct'];
  const cases: [(channel) => unknown, string[]][] = [
    [(channel) => channel.checkQueue(q), []],
    [(channel) => channel.checkExchange(x), []],
    [(channel) => consume(channel, 'amq.rabbitmq.reply-to', { noAck: true }), []],
    [(channel) => channel.assertQueue(q), [`configure queue ${q}`]],
    [(channel) => channel.assertExchange(x, 'direct'), [`configure exchange ${x}`]],
    [
      (channel) => channel.assertQueue(newQ, { deadLetterExchange: '' }),
      [`configure queue ${newQ}`, `read queue ${newQ}`, 'write exchange amq.default'],
    ],
    [
      (channel) => channel.assertExchange(newX, 'direct', { alternateExchange: x }),
      [`configure exchange ${newX}`, `read exchange ${newX}`, `write exchange ${x}`],
    ],
    [(channel) => channel.bindQueue(q, x, ''), binding],
    [(channel) => channel.unbindQueue(q, x, ''), binding],
    [(channel) => channel.bindExchange(x, 'amq.direct', x), link],
    [(channel) => channel.unbindExchange(x, 'amq.direct', x), link],
    [(channel) => publish(channel, [x, ''], ''), [`write exchange ${x}`]],
    [(channel) => publish(channel, ['', q], ''), ['write exchange amq.default']],
    [(channel) => channel.get(q), [`read queue ${q}`]],
    [(channel) => channel.purgeQueue(q), [`read queue ${q}`]],
    [(channel) => consume(channel, q), [`read queue ${q}`]],
    [(channel) => channel.deleteQueue(newQ), [`configure queue ${newQ}`]],
    [(channel) => channel.deleteExchange(newX), [`configure exchange ${newX}`]],
  ];
  const user = await newUser(t);
  await user.permit('', '', '');
  const connection = await user.connect();
  for (const [action, needs] of cases) {
    const granted = { configure: '', write: '', read: '' };
    await user.permit('', '', '');
    for (const need of needs) {
      t.equal(await missing(connection, action), need);
      const [operation, , name] = need.split(' ');
      granted[operation] = `^${name}$`;
      await user.permit(granted.configure, granted.write, granted.read);
    }
    t.equal(await missing(connection, action), 'accepted', String(action));
  }
});

t.test('a pattern is searched for in the name, and covers server-named queues', async (t) => {
  const user = await newUser(t);
  await user.permit('mine', '', '');
  const connection = await user.connect();
  const declare = (name: string) => missing(connection, (channel) => channel.assertQueue(name, { exclusive: true }));
  t.equal(await declare(uniqueName('all-mine')), 'accepted');
  t.match(await declare(''), /^configure queue amq\.gen-/);
  await user.permit('^amq\\.gen', '', '');
  t.equal(await declare(''), 'accepted');
});

t.test('only an impersonator may give another user-id', async (t) => {
  const admin = await amqp.channel(t);
  const queue = await amqp.queue(t, admin);
  const sendAs = async (tags: string) => {
    const user = await newUser(t, { tags });
    await user.permit('', '.*', '');
    return refusal(await user.connect(), (channel) => publish(channel, ['', queue], '', { userId: 'somebody' }));
  };
  t.match(
    await sendAs('administrator'),
    /^406 .* user_id property set to 'somebody' but authenticated user was 'user-/,
  );
  t.equal(await sendAs('impersonator'), 'accepted');
  t.equal((await take(admin, queue)).properties.userId, 'somebody');
});

for (const algorithm of ['sha256', 'sha512']) {
  t.test(`a user that is given by its ${algorithm} hash logs in`, async (t) => {
    const salt = Buffer.from('salt');
    const hash = Buffer.concat([salt, createHash(algorithm).update(salt).update('secret').digest()]).toString('base64');
    const hashing = `rabbit_password_hashing_${algorithm}`;
    const user = await newUser(t, { password: undefined, password_hash: hash, hashing_algorithm: hashing });
    await user.permit('', '', '');
    await t.resolves(openChannel(await user.connect()));
    await t.rejects(amqp.connect(t, { username: user.username, password: hash }), /403/);
  });
}

t.test('deleting a user closes its connections and no others', async (t) => {
  const [user, bystander] = [await newUser(t), await amqp.channel(t)];
  await user.permit('', '', '');
  const closed = once(await user.connect(), 'close');
  await management.delete(user.route);
  t.match((await closed)[0], { code: 320, message: `CONNECTION_FORCED - user '${user.username}' is deleted` });
  await t.resolves(bystander.checkExchange('amq.direct'));
});

t.test('deleting a virtual host closes its connections, and its permissions go with it', async (t) => {
  const [vhost, { username }] = [await management.virtualHost(t), await newUser(t)];
  await management.put(path`/permissions/${vhost}/${username}`, { configure: '', write: '', read: '' });
  const login = { username, password: 'secret', vhost };
  const closed = once(await amqp.connect(t, login), 'close');
  await management.delete(path`/vhosts/${vhost}`);
  t.match((await closed)[0], { code: 320, message: `CONNECTION_FORCED - vhost '${vhost}' is deleted` });
  await management.put(path`/vhosts/${vhost}`);
  await t.rejects(amqp.connect(t, login), /ConnectionClose/);
});
