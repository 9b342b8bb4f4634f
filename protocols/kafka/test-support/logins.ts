import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { hashPassword } from '../../../broker/users/passwords.ts';
import { SaslAuthenticate } from '../sasl/sasl-authenticate.ts';
import { SaslHandshake } from '../sasl/sasl-handshake.ts';
import { startKafkaBroker } from './kafka-broker.ts';
import { KafkaSession } from './kafka-fixture.ts';

export const PASSWORD = 'correct-horse';

export const handshake = (session, mechanism, version = 1) => session.send(SaslHandshake, version, { mechanism });

export async function sendToken(session, token) {
  const { authBytes, ...status } = await session.send(SaslAuthenticate, 2, { authBytes: Buffer.from(token) });
  return { ...status, reply: authBytes.toString() };
}

export async function logInPlain(session, username, password = PASSWORD) {
  await handshake(session, 'PLAIN');
  return sendToken(session, `\0${username}\0${password}`);
}

/** The client's half of SCRAM-SHA-256, written from RFC 5802 and sharing no code with the broker's. */
export function scramClient(username, password = PASSWORD) {
  const bare = `n=${username},r=clientnonce`;
  const hmac = (key, text) => createHmac('sha256', key).update(text).digest();
  const final = (serverFirst, editNonce = (nonce) => nonce) => {
    const [nonce, salt, iterations] = serverFirst.split(',').map((part) => part.slice(2));
    const salted = pbkdf2Sync(password, Buffer.from(salt, 'base64'), Number(iterations), 32, 'sha256');
    const withoutProof = `c=biws,r=${editNonce(nonce)}`;
    const key = hmac(salted, 'Client Key');
    const signature = hmac(createHash('sha256').update(key).digest(), `${bare},${serverFirst},${withoutProof}`);
    return `${withoutProof},p=${key.map((byte, index) => byte ^ signature[index]).toString('base64')}`;
  };
  return { first: `n,,${bare}`, final };
}

/** A rule that allows, unless `more` says otherwise. */
export function acl(user, operation, resourceType, resourceName = 'kafka-cluster', more = {}) {
  const rest = { patternType: 'literal', host: '*', permission: 'allow' };
  return { principal: `User:${user}`, operation, resourceType, resourceName, ...rest, ...more };
}

/** A broker that requires a login, with the administrator `root`. */
export async function securedKafka(t, options = {}) {
  const broker = await startKafkaBroker({ requireLogin: true, ...options });
  const sessions = [];
  t.teardown(async () => {
    await Promise.all(sessions.map(({ client }) => client.close()));
    await broker.stop();
  });
  const connect = async () => {
    const session = await KafkaSession.connect(broker.endpoint);
    sessions.push(session);
    return session;
  };
  /** Makes the user if need be, and logs in as it. */
  const as = async (name, tags = []) => {
    if (!broker.view.users.get(name)) await broker.view.users.put({ name, tags, password: hashPassword(PASSWORD) });
    const session = await connect();
    const { errorCode, errorMessage } = await logInPlain(session, name);
    if (errorCode !== 0) throw new Error(errorMessage);
    return session;
  };
  return { ...broker, connect, as, root: await as('root', ['administrator']) };
}
