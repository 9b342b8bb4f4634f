import { randomBytes } from 'node:crypto';
import { isProof, type ScramAlgorithm, serverSignature } from '../../../broker/users/scram.ts';
import { BAD_CREDENTIALS, checkAuthorizationId, LoginError, type Mechanism } from './mechanism.ts';

/** A header without channel binding, and then the name, the nonce and any extensions. */
const CLIENT_FIRST = /^([ny],(?:a=([^,]+))?,)(n=([^,]+),r=([\x21-\x2b\x2d-\x7e]+)(,.*)?)$/s;
const CLIENT_FINAL = /^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([A-Za-z0-9+/=]+)$/s;
const NONCE_BYTES = 24;

/** What the first two messages settled. */
interface Opening {
  readonly username: string;
  readonly header: string;
  readonly clientNonce: string;
  readonly nonce: string;
  readonly transcript: string;
}

function unescapeName(name: string): string {
  if (/=(?!2C|3D)/.test(name)) throw new LoginError('in a SCRAM name, = must be written as =3D');
  return name.replace(/=2C|=3D/g, (escaped) => (escaped === '=2C' ? ',' : '='));
}

/** RFC 5802. As in Kafka, names and passwords are taken as they are, without SASLprep. */
export function scram(algorithm: ScramAlgorithm): Mechanism {
  return ({ users }) => {
    let opening: Opening | undefined;

    const open = async (message: string): Promise<string> => {
      const [, header, authorizationId = '', bare, name, clientNonce, extensions = ''] =
        CLIENT_FIRST.exec(message) ?? [];
      if (!header || !name || !clientNonce) {
        throw new LoginError('the first SCRAM message is malformed, or asks for channel binding');
      }
      if (extensions.split(',').includes('tokenauth=true')) throw new LoginError('delegation tokens are not supported');
      const username = unescapeName(name);
      checkAuthorizationId(unescapeName(authorizationId), username);
      const { salt, iterations } = await users.scramCredential(username, algorithm);
      const nonce = clientNonce + randomBytes(NONCE_BYTES).toString('hex');
      const reply = `r=${nonce},s=${salt},i=${iterations}`;
      opening = { username, header, clientNonce, nonce, transcript: `${bare},${reply}` };
      return reply;
    };

    const finish = async (
      message: string,
      { username, header, clientNonce, nonce, transcript }: Opening,
    ): Promise<string> => {
      const [, withoutProof, binding, echoed, proof] = CLIENT_FINAL.exec(message) ?? [];
      // librdkafka before 2.6.1 puts its own nonce in front once more. The proof covers the broker's all the same.
      const isEchoed = echoed === nonce || echoed === clientNonce + nonce;
      if (!proof || !isEchoed || binding !== Buffer.from(header).toString('base64')) {
        throw new LoginError('the last SCRAM message is malformed, or belongs to another exchange', username);
      }
      // Read again, since the password may have been changed while the client worked out its proof.
      const credential = await users.scramCredential(username, algorithm);
      const authMessage = `${transcript},${withoutProof}`;
      if (!isProof(credential, authMessage, Buffer.from(proof, 'base64')))
        throw new LoginError(BAD_CREDENTIALS, username);
      return `v=${serverSignature(credential, authMessage).toString('base64')}`;
    };

    return async (message) =>
      opening ? { reply: await finish(message, opening), username: opening.username } : { reply: await open(message) };
  };
}
