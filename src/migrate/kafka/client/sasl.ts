import { pbkdf2, randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import {
  fromSaltedPassword,
  hmac,
  KEY_BYTES,
  MAX_ITERATIONS,
  MIN_ITERATIONS,
  type ScramAlgorithm,
  serverSignature,
} from '../../../../broker/users/scram.ts';
import { SaslAuthenticate } from '../../../../protocols/kafka/sasl/sasl-authenticate.ts';
import { SaslHandshake } from '../../../../protocols/kafka/sasl/sasl-handshake.ts';
import type { Connection } from './connection.ts';
import { CopyFailure, check } from './failure.ts';

export interface Login {
  readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
  readonly username: string;
  readonly password: string;
}

type Exchange = (message: string) => Promise<string>;

/** The header `n,,` in base64: no channel binding. */
const NO_BINDING = 'c=biws';

/** RFC 5802. Gives whether the server, too, knows the password. */
async function scram(algorithm: ScramAlgorithm, { username, password }: Login, exchange: Exchange): Promise<boolean> {
  const ownNonce = randomUUID();
  const first = `n=${username.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${ownNonce}`;
  const challenge = await exchange(`n,,${first}`);
  const [, nonce = '', salt = '', count] = /^r=([^,]+),s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
  const iterations = Number(count);
  if (!nonce.startsWith(ownNonce) || iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) return false;

  const saltBytes = Buffer.from(salt, 'base64');
  const salted = await promisify(pbkdf2)(password, saltBytes, iterations, KEY_BYTES[algorithm], algorithm);
  const credential = fromSaltedPassword({ algorithm, iterations, salt }, salted);
  const last = `${NO_BINDING},r=${nonce}`;
  const transcript = `${first},${challenge},${last}`;
  const signature = hmac(algorithm, Buffer.from(credential.storedKey, 'base64'), transcript);
  const proof = hmac(algorithm, salted, 'Client Key').map((byte, index) => byte ^ signature.readUInt8(index));
  const verdict = await exchange(`${last},p=${Buffer.from(proof).toString('base64')}`);
  return verdict.split(',')[0] === `v=${serverSignature(credential, transcript).toString('base64')}`;
}

export async function logIn(connection: Connection, login: Login, side: string): Promise<void> {
  const { mechanism, username, password } = login;
  const action = `log in to ${side} as ${username} with ${mechanism}`;
  const { errorCode, mechanisms } = await connection.send(SaslHandshake, { mechanism: mechanism.toUpperCase() });
  check({ errorCode, errorMessage: `it offers ${mechanisms.join(', ').toLowerCase() || 'no login'}` }, action);
  const exchange: Exchange = async (message) => {
    const response = await connection.send(SaslAuthenticate, { authBytes: Buffer.from(message) });
    // Without the broker's own message, which may quote what it was sent.
    check({ errorCode: response.errorCode }, action);
    return response.authBytes.toString();
  };
  if (mechanism === 'plain') await exchange(`\0${username}\0${password}`);
  else if (!(await scram(mechanism === 'scram-sha-256' ? 'sha256' : 'sha512', login, exchange))) {
    throw new CopyFailure('refused', `could not ${action}: it did not prove that it knows the password`);
  }
}
