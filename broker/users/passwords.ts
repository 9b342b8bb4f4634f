import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';

export type HashAlgorithm = 'sha256' | 'sha512';

/** As RabbitMQ keeps a password, so that users move between the two in either direction. */
export interface PasswordHash {
  readonly algorithm: HashAlgorithm;
  /** Base64 of the salt, followed by the digest of the salt and the password. Empty if no password logs in. */
  readonly hash: string;
}

const SALT_BYTES = 4;
const DIGEST_BYTES: Readonly<Record<HashAlgorithm, number>> = { sha256: 32, sha512: 64 };

export const NO_PASSWORD: PasswordHash = { algorithm: 'sha256', hash: '' };

function saltedDigest(algorithm: HashAlgorithm, salt: Buffer, password: string): Buffer {
  return Buffer.concat([salt, createHash(algorithm).update(salt).update(password).digest()]);
}

export function hashPassword(password: string, algorithm: HashAlgorithm = 'sha256'): PasswordHash {
  return { algorithm, hash: saltedDigest(algorithm, randomBytes(SALT_BYTES), password).toString('base64') };
}

export function isWellFormed({ algorithm, hash }: PasswordHash): boolean {
  if (!Object.hasOwn(DIGEST_BYTES, algorithm)) return false;
  const bytes = Buffer.from(hash, 'base64');
  return hash === '' || (bytes.length === SALT_BYTES + DIGEST_BYTES[algorithm] && bytes.toString('base64') === hash);
}

/** As in RabbitMQ, the empty password never logs in. */
export function isPassword({ algorithm, hash }: PasswordHash, password: string): boolean {
  const stored = Buffer.from(hash, 'base64');
  const given = saltedDigest(algorithm, stored.subarray(0, SALT_BYTES), password);
  return password !== '' && given.length === stored.length && timingSafeEqual(given, stored);
}
