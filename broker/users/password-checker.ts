import { randomBytes } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { hashingQueue } from './hashing-queue.ts';
import { isPassword, NO_PASSWORD, type PasswordHash } from './passwords.ts';
import {
  deriveCredential,
  fromSaltedPassword,
  hasStoredKey,
  hmac,
  newParameters,
  type ScramCredential,
} from './scram.ts';
import type { Users } from './users.ts';

/** Longer than the slowest hash takes, so that a refusal's timing does not tell which kind was tried. */
const REFUSAL_MS = 50;

/** The credential that a password in the clear is checked against, for a user with no fast hash. */
function slowHashOf({ hash, scram }: PasswordHash): ScramCredential | undefined {
  return hash === '' ? scram?.[0] : undefined;
}

/** Checks passwords that clients send in the clear. Every refusal costs one slow hash, whether or not the user exists. */
export class PasswordChecker {
  readonly #users: Pick<Users, 'get'>;
  /** Fingerprints are keyed with this, which never leaves memory. */
  readonly #key = randomBytes(32);
  readonly #decoy = fromSaltedPassword(newParameters('sha256'), randomBytes(32));
  /** The fingerprint of the login that matched. It goes with the credential, when the password is changed. */
  readonly #accepted = new WeakMap<ScramCredential, string>();
  /** By fingerprint, so that an application's many connections share one hash. */
  readonly #underWay = new Map<string, Promise<ScramCredential>>();

  constructor(users: Pick<Users, 'get'>) {
    this.#users = users;
  }

  /** Rejects with `TooManyLoginsError`. */
  async check(address: string, username: string, password: string): Promise<boolean> {
    const stored = this.#passwordOf(username);
    if (isPassword(stored, password)) return true;
    const credential = slowHashOf(stored) ?? this.#decoy;
    const fingerprint = hmac('sha256', this.#key, JSON.stringify([username, password, credential.salt])).toString(
      'hex',
    );
    if (this.#accepted.get(credential) === fingerprint) return true;

    const startMs = performance.now();
    const { storedKey } = await this.#derive(address, fingerprint, credential, password);
    // The password may have been changed, or the user deleted, in the meantime.
    const current = slowHashOf(this.#passwordOf(username));
    if (password !== '' && current && hasStoredKey(current, storedKey)) {
      this.#accepted.set(current, fingerprint);
      return true;
    }
    await setTimeout(Math.max(0, startMs + REFUSAL_MS - performance.now()));
    return false;
  }

  #passwordOf(username: string): PasswordHash {
    return this.#users.get(username)?.password ?? NO_PASSWORD;
  }

  #derive(address: string, fingerprint: string, like: ScramCredential, password: string): Promise<ScramCredential> {
    const derived =
      this.#underWay.get(fingerprint) ??
      hashingQueue
        .runForLogin(address, () => deriveCredential(like, password))
        .finally(() => this.#underWay.delete(fingerprint));
    this.#underWay.set(fingerprint, derived);
    return derived;
  }
}
