import { NamePattern } from './name-pattern.ts';
import { isWellFormed } from './passwords.ts';
import { isWellFormedCredential, MAX_ITERATIONS, MAX_SALT_BYTES, MIN_ITERATIONS } from './scram.ts';
import type { Patterns } from './user-records.ts';
import { InvalidUserError, type User } from './users.ts';

/** For a user's name and for each tag. */
const MAX_NAME_BYTES = 255;
const MAX_TAGS = 64;

/** Throws `InvalidUserError`, as does `checkPatterns`. */
export function checkUser({ name, password, tags }: User): void {
  if ([name, ...tags].some((text) => text === '' || Buffer.byteLength(text) > MAX_NAME_BYTES)) {
    throw new InvalidUserError(`a user's name and each of its tags must have 1 to ${MAX_NAME_BYTES} bytes`);
  }
  if (tags.length > MAX_TAGS) throw new InvalidUserError(`a user may have at most ${MAX_TAGS} tags`);
  if (!isWellFormed(password)) {
    throw new InvalidUserError('the password hash is not the base64 of a 4-byte salt and a digest of its algorithm');
  }
  const { scram = [] } = password;
  if (!scram.every(isWellFormedCredential) || new Set(scram.map(({ algorithm }) => algorithm)).size < scram.length) {
    throw new InvalidUserError(
      `a user may have one SCRAM credential of each algorithm, with ${MIN_ITERATIONS} to ${MAX_ITERATIONS} iterations, ` +
        `a salt of 1 to ${MAX_SALT_BYTES} bytes and keys as long as its digest`,
    );
  }
}

export function checkPatterns({ configure, write, read }: Patterns): void {
  for (const source of [configure, write, read]) new NamePattern(source).check();
}
