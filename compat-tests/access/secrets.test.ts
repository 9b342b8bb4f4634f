import amqp from 'amqplib';
import t from 'tap';
import { hashPassword } from '../../broker/users/passwords.ts';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { RawClient as AmqpClient } from '../amqp/test-support/raw-client.ts';
import { CONNECT, RawClient as NativeClient } from '../native/test-support/raw-client.ts';
import { RawSocket } from '../support/raw-socket.ts';
import { passwordOf, startGuarded } from './test-support/guarded-broker.ts';

const SECRET = 'Zq7hunter2';

t.test('no password, token or hash reaches the log, whether it is right, wrong or in the wrong place', async (t) => {
  const broker = await startGuarded(t);
  const { endpoints } = broker;
  const api = broker.api();
  const { hash } = hashPassword(SECRET);
  await api.put('/users/ann', { password: SECRET, tags: 'management' });
  await api.put('/permissions/%2F/ann', { configure: '', write: '', read: '' });
  const { token, id } = await api.post('/users/ann/tokens', {});
  const exported = await api.get('/definitions');
  const shovel = { component: 'shovel', name: 's', vhost: '/', value: { 'src-uri': `amqp://ann:${SECRET}@host` } };
  await api.post('/definitions', { ...exported, parameters: [shovel] });
  const badUsers = [
    { password: SECRET, password_hash: hash, tags: '' },
    { password: [SECRET], tags: '' },
    { password_hash: SECRET, tags: '' },
    { password: SECRET, hashing_algorithm: SECRET },
    { scram_credentials: [SECRET], tags: '' },
  ];
  for (const user of [...badUsers, Buffer.from(`{"password": ${SECRET}}`), Buffer.from(`{"password": "${SECRET}`)]) {
    t.equal((await api.request('PUT', '/users/bad', user)).status, 400);
  }
  for (const user of badUsers) await api.request('POST', '/definitions', { users: [{ name: 'bad', ...user }] });
  const federation = { pattern: '', definition: { 'federation-upstream': `amqp://ann:${SECRET}@host` } };
  t.equal((await api.request('PUT', '/policies/%2F/p', federation)).status, 400);

  for (const [user, password] of [
    ['ann', SECRET],
    ['ann', `${SECRET}!`],
    [SECRET, 'ann'],
    [token, ''],
  ]) {
    await new ManagementClient(endpoints.http, user, password).request('GET', `/users?password=${SECRET}`);
    for (const mechanism of ['plain', 'amqplain']) {
      const credentials = amqp.credentials[mechanism](user, password);
      await amqp.connect(endpoints.amqp, { credentials }).then((opened) => opened.close(), String);
    }
    await broker.native({ username: user, password }).createProducer({ topic: 'a' }).catch(String);
  }
  for (const mechanism of ['PLAIN', 'AMQPLAIN']) {
    const client = await AmqpClient.connect(new URL(endpoints.amqp).host);
    await client.logIn({ mechanism, response: Buffer.from(`${String.fromCharCode(SECRET.length)}${SECRET}?`) });
    await client.socket.closed();
  }
  for (const [authMethodName, data] of [
    ['token', token],
    ['token', `${token}0`],
    ['basic', SECRET],
    [SECRET, SECRET],
  ]) {
    await (await NativeClient.open(t, endpoints.native)).ask({
      ...CONNECT,
      authMethodName,
      authData: Buffer.from(data),
    });
  }
  await api.request('GET', '/whoami', undefined, { authorization: `Bearer ${token}` });
  await api.request('DELETE', `/users/ann/tokens/${token}`);
  await api.request('DELETE', `/users/ann/tokens/${token}`, undefined, { authorization: '' });
  await api.delete(`/users/ann/tokens/${id}`);
  // Each port is also sent what was meant for another.
  for (const url of [endpoints.amqp, endpoints.native, endpoints.http]) {
    const socket = await RawSocket.open(new URL(url).host);
    socket.write(
      Buffer.from(`GET http://ann:${SECRET}@localhost/api/x HTTP/1.0\r\nAuthorization: Basic ${SECRET}\r\n\r\n`),
    );
    await socket.closed();
  }
  await broker.stop();

  const lines = broker.log.map((line) => JSON.parse(line));
  t.ok(lines.some(({ msg, user }) => msg === 'login refused' && user === 'ann'));
  t.ok(lines.some(({ level }) => level === 'debug'));
  const ann = exported.users.find(({ name }) => name === 'ann');
  const hashes = [
    hash,
    ann.password_hash,
    ...ann.scram_credentials.flatMap((each) => [each.stored_key, each.server_key]),
  ];
  const secrets = [
    SECRET,
    passwordOf('admin'),
    btoa(`ann:${SECRET}`),
    token.slice(-64),
    ...hashes,
    [...Buffer.from(SECRET)].join(),
  ];
  t.strictSame(
    broker.log.filter((line) => secrets.some((secret) => line.includes(secret))),
    [],
  );
});

t.test('every kind of password survives an export, and a user that is read and put back', async (t) => {
  const [from, to] = [await startGuarded(t), await startGuarded(t)];
  const kinds = ['scram', 'rabbit_password_hashing_md5', 'rabbit_password_hashing_sha512'];
  for (const name of kinds) {
    await from.api().put(`/users/${name}`, { password: passwordOf(name), hashing_algorithm: name, tags: '' });
    await from.api().put(`/users/${name}`, { ...(await from.api().get(`/users/${name}`)), tags: 'management' });
  }
  await to.api().post('/definitions', await from.api().get('/definitions'));
  t.equal((await to.api().get('/users/scram')).password_hash, '');
  for (const name of kinds) {
    t.hasStrict(await to.api(name).get('/whoami'), { name });
    t.equal(to.view.users.get(name).password.scram.length, 2);
    t.strictSame(to.view.users.get(name), from.view.users.get(name));
  }
});
