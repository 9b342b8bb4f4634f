import t from 'tap';
import { newPassword } from '../../../broker/users/passwords.ts';
import { RawSocket } from '../../../compat-tests/support/raw-socket.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_LOGIN_REQUEST_BYTES } from '../limits.ts';
import { ApiVersions } from '../requests/api-versions.ts';
import { Metadata } from '../requests/metadata.ts';
import { acl, handshake, logInPlain, PASSWORD, scramClient, securedKafka, sendToken } from '../test-support/logins.ts';
import { codecFor } from '../wire/codec.ts';
import { SaslHandshake } from './sasl-handshake.ts';

const kafka = await securedKafka(t);
const { users, acls } = kafka.view;
const putUser = async (name, password = PASSWORD) =>
  users.put({ name, tags: [], password: await newPassword(password) });
await putUser('ann');

const REFUSED = { errorCode: ErrorCode.SaslAuthenticationFailed };
const isServed = (session) => session.send(Metadata, 13, { topics: [] }).then(Boolean, () => false);

async function beginScram(username, password?) {
  const [session, scram] = [await kafka.connect(), scramClient(username, password)];
  await handshake(session, 'SCRAM-SHA-256');
  const { reply } = await sendToken(session, scram.first);
  const finalMessage = (editNonce?) => scram.final(reply, editNonce);
  return { session, reply, finalMessage, finish: (editNonce?) => sendToken(session, finalMessage(editNonce)) };
}

t.test('an unknown user is answered as a wrong password is, and both are cut off', async (t) => {
  const answers = [];
  for (const name of ['ann', 'nobody']) {
    const [plain, scram] = [await kafka.connect(), await beginScram(name, 'wrong')];
    const challenge = scram.reply.match(/^r=clientnonce\w{48},s=([^,]+),i=4096$/);
    t.match(Buffer.from(challenge[1], 'base64').toString(), /^[0-9a-z]{20,26}$/);
    t.equal((await beginScram(name)).reply.split(',')[1], `s=${challenge[1]}`, 'the salt is constant');
    answers.push(await logInPlain(plain, name, 'wrong'), await scram.finish());
    await Promise.all([plain.client.closed, scram.session.client.closed]);
  }
  t.has(answers[0], REFUSED);
  t.strictSame(answers, Array(4).fill(answers[0]));
});

t.test('a SCRAM proof is good for its own exchange and the current password only', async (t) => {
  const [first, second] = [await beginScram('ann'), await beginScram('ann')];
  t.has(await sendToken(second.session, first.finalMessage()), REFUSED);
  t.has(await first.finish(), { errorCode: 0 });
  t.has(await (await beginScram('ann')).finish((nonce) => `x${nonce}`), REFUSED);
  t.has(await (await beginScram('ann')).finish((nonce) => `clientnonce${nonce}`), { errorCode: 0 }, 'old librdkafka');
  await putUser('bob');
  const overtaken = await beginScram('bob');
  await putUser('bob', 'another');
  t.has(await overtaken.finish(), REFUSED);
});

t.test('malformed messages, and a claim to act for another user, are refused', async (t) => {
  const tokens = {
    PLAIN: ['', 'ann', '\0ann\0', `\0ann\0${PASSWORD}\0`, `root\0ann\0${PASSWORD}`],
    'SCRAM-SHA-512': [
      ...['', 'n,,n=ann', 'p=tls-unique,,n=ann,r=x', 'n,a=root,n=ann,r=x', 'n,,n=a=b,r=x', 'n,,m=x,n=ann,r=x'],
      'n,,n=ann,r=x,tokenauth=true',
    ],
  };
  for (const [mechanism, each] of Object.entries(tokens)) {
    for (const token of each) {
      const session = await kafka.connect();
      await handshake(session, mechanism);
      t.has(await sendToken(session, token), REFUSED, JSON.stringify(token));
      await session.client.closed;
    }
  }
});

t.test('steps out of order end the connection', async (t) => {
  const [unknown, early, twice] = [await kafka.connect(), await kafka.connect(), await kafka.connect()];
  t.strictSame(await handshake(unknown, 'GSSAPI'), {
    errorCode: ErrorCode.UnsupportedSaslMechanism,
    mechanisms: ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'],
  });
  t.has(await sendToken(early, `\0ann\0${PASSWORD}`), { errorCode: ErrorCode.IllegalSaslState });
  await handshake(twice, 'PLAIN');
  t.has(await handshake(twice, 'PLAIN'), { errorCode: ErrorCode.IllegalSaslState });
  for (const session of [unknown, early, twice, (await beginScram('ann')).session]) t.notOk(await isServed(session));
});

t.test('a request sent behind a login shares its fate', async (t) => {
  for (const password of [PASSWORD, 'wrong']) {
    const session = await kafka.connect();
    const sent = [handshake(session, 'PLAIN'), sendToken(session, `\0ann\0${password}`), isServed(session)];
    t.equal((await Promise.all(sent))[2], password === PASSWORD);
  }
});

t.test('after SaslHandshake v0 the messages travel bare', async (t) => {
  const frame = (text) => Buffer.concat([Buffer.from([0, 0, 0, Buffer.byteLength(text)]), Buffer.from(text)]);
  const begin = async (mechanism, token) => {
    const socket = await RawSocket.open(kafka.endpoint);
    t.teardown(() => socket.destroy());
    const read = async () => socket.read((await socket.read(4)).readInt32BE());
    socket.write(Buffer.concat([...codecFor(SaslHandshake, 0).encodeRequest(1, 'old', { mechanism }), frame(token)]));
    await read();
    return { socket, read };
  };
  const scram = scramClient('ann');
  const [plain, salted] = [await begin('PLAIN', `\0ann\0${PASSWORD}`), await begin('SCRAM-SHA-256', scram.first)];
  t.equal((await plain.socket.read(4)).readInt32BE(), 0);
  salted.socket.write(frame(scram.final(String(await salted.read()))));
  t.match(String(await salted.read()), /^v=/);
  for (const { socket, read } of [plain, salted]) {
    socket.write(Buffer.concat(codecFor(Metadata, 1).encodeRequest(77, 'old', { topics: [] })));
    t.equal((await read()).readInt32BE(), 77);
  }
  await t.rejects((await begin('PLAIN', '\0ann\0wrong')).read());
});

t.test('a client may log in again, but not as another user or with another mechanism', async (t) => {
  const [session, other] = [await kafka.as('ann'), await kafka.as('ann')];
  t.has(await logInPlain(session, 'ann'), { errorCode: 0, sessionLifetimeMs: 0 });
  t.ok(await isServed(session));
  t.has(await logInPlain(session, 'root'), REFUSED);
  t.has(await handshake(other, 'SCRAM-SHA-256'), { errorCode: ErrorCode.IllegalSaslState });
  t.strictSame([await isServed(session), await isServed(other)], [false, false]);
});

t.test('frames are small until the client has logged in', async (t) => {
  const large = { clientSoftwareName: 'x'.repeat(MAX_LOGIN_REQUEST_BYTES), clientSoftwareVersion: '1' };
  await t.rejects((await kafka.connect()).send(ApiVersions, 3, large));
  t.match(kafka.lines.at(-1), { level: 'warn', fields: { cause: /outside 1 to 16384/ } });
  t.has(await (await kafka.as('ann')).send(ApiVersions, 3, large), { errorCode: 0 });
});

t.test("a deleted user's connections are closed, one with a parked fetch too", async (t) => {
  const topic = await kafka.root.createTopic();
  await acls.add(acl('leaver', 'read', 'topic', topic.name));
  const [idle, parked, other] = [await kafka.as('leaver'), await kafka.as('leaver'), await kafka.as('ann')];
  const fetching = parked.fetch(topic, {}, { maxWaitMs: 600_000 }).catch(() => {});
  await isServed(idle);
  await users.delete('leaver');
  await Promise.all([idle.client.closed, parked.client.closed, fetching]);
  t.ok(await isServed(other));
});

t.test('no password, proof or key is logged, at any level', async (t) => {
  const scram = await beginScram('ann');
  await scram.finish();
  await logInPlain(await kafka.connect(), PASSWORD, 'a password where the name belongs');
  const mangled = await kafka.connect();
  await handshake(mangled, 'SCRAM-SHA-256');
  await sendToken(mangled, `\0ann\0${PASSWORD}`);
  const log = JSON.stringify(kafka.lines);
  t.match(log, /"debug","message":"a client has logged in".*"refused a login"/);
  const { hash, scram: credentials } = users.get('ann').password;
  const keys = credentials.flatMap(({ storedKey, serverKey }) => [storedKey, serverKey]);
  for (const secret of [PASSWORD, hash, scram.finalMessage().split('p=')[1], ...keys]) t.notOk(log.includes(secret));
  t.notMatch(log, /"type":"Buffer"/);
});
