import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { hashingQueue } from './hashing-queue.ts';
import {
  deriveCredential,
  newParameters,
  SCRAM_ALGORITHMS,
  type ScramAlgorithm,
  type ScramCredential,
} from './scram.ts';

export type HashAlgorithm = 'sha256' | 'sha512' | 'md5';

/** What is kept of a password: a fast hash, slow ones, or both. With neither, no password logs in. */
export interface PasswordHash {
  readonly algorithm: HashAlgorithm;
  /**
   * The fast hash, or empty. It is RabbitMQ's, so that users move between the two in either direction: base64 of the
   * salt, followed by the digest of the salt and the password.
   */
  readonly hash: string;
  /** At most one of each algorithm, the last to be set first. Beside a fast hash, they are of the same password. */
  readonly scram?: readonly ScramCredential[];
}

const SALT_BYTES = 4;
const DIGEST_BYTES: Readonly<Record<HashAlgorithm, number>> = { sha256: 32, sha512: 64, md5: 16 };

export const NO_PASSWORD: PasswordHash = { algorithm: 'sha256', hash: '' };

function saltedDigest(algorithm: HashAlgorithm, salt: Buffer, password: string): Buffer {
  return Buffer.concat([salt, createHash(algorithm).update(salt).update(password).digest()]);
}

/** The fast hash alone, with which SCRAM cannot log in. A password that a person sets goes through `newPassword`. */
export function hashPassword(password: string, algorithm: HashAlgorithm = 'sha256'): PasswordHash {
  return { algorithm, hash: saltedDigest(algorithm, randomBytes(SALT_BYTES), password).toString('base64') };
}

/** Logs in through every mechanism. With `scram` for an algorithm, no fast hash is kept. */
export async function newPassword(
  password: string,
  algorithm: HashAlgorithm | 'scram' = 'sha256',
): Promise<PasswordHash> {
  if (password === '') return NO_PASSWORD;
  const derive = (each: ScramAlgorithm): Promise<ScramCredential> =>
    hashingQueue.run('new passwords', () => deriveCredential(newParameters(each), password));
  const scram = await Promise.all(SCRAM_ALGORITHMS.map(derive));
  return { ...(algorithm === 'scram' ? NO_PASSWORD : hashPassword(password, algorithm)), scram };
}

/**
 * Kafka's way to set a password, which the broker never sees. The other algorithm's credential stays if it was set in
 * the same way, as in Kafka. What `newPassword` made of the old password goes, lest that still log in.
 */
export function withCredential({ scram = [] }: PasswordHash, credential: ScramCredential): PasswordHash {
  const kept = scram.filter(({ algorithm, isSetAlone }) => isSetAlone && algorithm !== credential.algorithm);
  return { ...NO_PASSWORD, scram: [{ ...credential, isSetAlone: true }, ...kept] };
}

/** The fast hash goes with the last credential: whoever deletes them all means to lock the user out. */
export function withoutCredential(password: PasswordHash, algorithm: ScramAlgorithm): PasswordHash {
  const scram = password.scram?.filter((each) => each.algorithm !== algorithm) ?? [];
  return scram.length === 0 ? NO_PASSWORD : { ...password, scram };
}

export function isWellFormed({ algorithm, hash }: PasswordHash): boolean {
  if (!Object.hasOwn(DIGEST_BYTES, algorithm)) return false;
  const bytes = Buffer.from(hash, 'base64');
  return hash === '' || (bytes.length === SALT_BYTES + DIGEST_BYTES[algorithm] && bytes.toString('base64') === hash);
}

/** Checks the fast hash only. As in RabbitMQ, the empty password never logs in. */
export function isPassword({ algorithm, hash }: PasswordHash, password: string): boolean {
  const stored = Buffer.from(hash, 'base64');
  const given = saltedDigest(algorithm, stored.subarray(0, SALT_BYTES), password);
  return password !== '' && given.length === stored.length && timingSafeEqual(given, stored);
}
