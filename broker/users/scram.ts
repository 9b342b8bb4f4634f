import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';

export const SCRAM_ALGORITHMS = ['sha256', 'sha512'] as const;
export type ScramAlgorithm = (typeof SCRAM_ALGORITHMS)[number];

/** What a server keeps of a password under RFC 5802. The salt and the keys are in base64. */
export interface ScramCredential {
  readonly algorithm: ScramAlgorithm;
  readonly iterations: number;
  readonly salt: string;
  readonly storedKey: string;
  readonly serverKey: string;
  /** It was set through Kafka, and so need not be of the same password as the user's other one. */
  readonly isSetAlone?: boolean;
}

export type ScramParameters = Pick<ScramCredential, 'algorithm' | 'iterations' | 'salt'>;

/** Kafka's range. The least is also its default. */
export const MIN_ITERATIONS = 4096;
export const MAX_ITERATIONS = 16_384;
export const MAX_SALT_BYTES = 1024;
export const KEY_BYTES: Readonly<Record<ScramAlgorithm, number>> = { sha256: 32, sha512: 64 };

export function hmac(algorithm: ScramAlgorithm, key: Buffer, text: string): Buffer {
  return createHmac(algorithm, key).update(text).digest();
}

/** 130 bits in base 36, as Kafka's tools make a salt, so that a salt's look does not tell where it came from. */
export function saltOf(entropy: Buffer): string {
  const number = BigInt.asUintN(130, BigInt(`0x${entropy.toString('hex')}`));
  return Buffer.from(number.toString(36)).toString('base64');
}

export function newParameters(algorithm: ScramAlgorithm): ScramParameters {
  return { algorithm, iterations: MIN_ITERATIONS, salt: saltOf(randomBytes(17)) };
}

export function fromSaltedPassword({ algorithm, iterations, salt }: ScramParameters, salted: Buffer): ScramCredential {
  const clientKey = hmac(algorithm, salted, 'Client Key');
  const storedKey = createHash(algorithm).update(clientKey).digest('base64');
  return {
    algorithm,
    iterations,
    salt,
    storedKey,
    serverKey: hmac(algorithm, salted, 'Server Key').toString('base64'),
  };
}

/** Takes milliseconds of a pool thread: run it through `hashingQueue`. */
export async function deriveCredential(parameters: ScramParameters, password: string): Promise<ScramCredential> {
  const { algorithm, iterations } = parameters;
  const salt = Buffer.from(parameters.salt, 'base64');
  const salted = await promisify(pbkdf2)(password, salt, iterations, KEY_BYTES[algorithm], algorithm);
  return fromSaltedPassword(parameters, salted);
}

export function hasStoredKey({ storedKey }: ScramCredential, candidate: string): boolean {
  return storedKey.length === candidate.length && timingSafeEqual(Buffer.from(storedKey), Buffer.from(candidate));
}

/** Whether the client that sent `proof` for this exchange knows the password. */
export function isProof(credential: ScramCredential, authMessage: string, proof: Buffer): boolean {
  const { algorithm } = credential;
  const signature = hmac(algorithm, Buffer.from(credential.storedKey, 'base64'), authMessage);
  if (proof.length !== signature.length) return false;
  const clientKey = signature.map((byte, index) => byte ^ proof.readUInt8(index));
  return hasStoredKey(credential, createHash(algorithm).update(clientKey).digest('base64'));
}

export function serverSignature({ algorithm, serverKey }: ScramCredential, authMessage: string): Buffer {
  return hmac(algorithm, Buffer.from(serverKey, 'base64'), authMessage);
}

/** -1 for what is not base64 in its one canonical form. */
function decodedLength(text: string): number {
  const bytes = Buffer.from(text, 'base64');
  return bytes.toString('base64') === text ? bytes.length : -1;
}

export function isWellFormedCredential(credential: ScramCredential): boolean {
  const { algorithm, iterations, salt, storedKey, serverKey } = credential;
  return (
    SCRAM_ALGORITHMS.includes(algorithm) &&
    Number.isInteger(iterations) &&
    iterations >= MIN_ITERATIONS &&
    iterations <= MAX_ITERATIONS &&
    decodedLength(salt) > 0 &&
    decodedLength(salt) <= MAX_SALT_BYTES &&
    [storedKey, serverKey].every((key) => decodedLength(key) === KEY_BYTES[algorithm])
  );
}
