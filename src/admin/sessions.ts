import { createHash, randomBytes } from 'node:crypto';
import type { Users } from '../../broker/users/users.ts';
import type { Clock } from '../../storage/clock.ts';
import { MAX_SESSIONS, MAX_SESSIONS_PER_USER, SESSION_IDLE_MS, SESSION_LIFETIME_MS } from './limits.ts';

interface Session {
  readonly user: string;
  readonly stamp: string;
  readonly startedAtMs: number;
  readonly usedAtMs: number;
}

/** Sessions are kept, and named between brokers, by this. */
export function digestOf(secret: string): string {
  return createHash('sha256').update(secret).digest('base64url');
}

/** Changes when the user's password does, and when another user takes the name. */
export function stampOf(users: Users, name: string): string {
  const { algorithm, hash, scram = [] } = users.get(name)?.password ?? {};
  return digestOf(JSON.stringify([users.idOf(name), algorithm, hash, scram.map(({ storedKey }) => storedKey)]));
}

/** The console logins that this broker has taken. They are not stored, so a restart ends them. */
export class Sessions {
  readonly #users: Users;
  readonly #clock: Clock;
  /** The one that was used longest ago comes first. */
  readonly #byDigest = new Map<string, Session>();

  constructor(users: Users, clock: Clock) {
    this.#users = users;
    this.#clock = clock;
    users.onChanged(() => {
      for (const [digest, { user, stamp }] of this.#byDigest) if (stamp !== stampOf(users, user)) this.end(digest);
    });
  }

  /** Returns the secret. `stamp` is from before the password was checked, since it may have changed meanwhile. */
  start(user: string, stamp: string): string {
    const all = [...this.#byDigest];
    const own = all.filter(([, session]) => session.user === user);
    if (own.length >= MAX_SESSIONS_PER_USER) this.#endFirstOf(own);
    else if (all.length >= MAX_SESSIONS) this.#endFirstOf(all);
    const secret = randomBytes(32).toString('base64url');
    const nowMs = this.#clock.nowMs();
    this.#byDigest.set(digestOf(secret), { user, stamp, startedAtMs: nowMs, usedAtMs: nowMs });
    return secret;
  }

  /** Its user, or null if it has ended. */
  resume(digest: string): string | null {
    const session = this.#byDigest.get(digest);
    this.end(digest);
    if (!session || session.stamp !== stampOf(this.#users, session.user)) return null;
    const nowMs = this.#clock.nowMs();
    if (nowMs - session.usedAtMs >= SESSION_IDLE_MS || nowMs - session.startedAtMs >= SESSION_LIFETIME_MS) return null;
    this.#byDigest.set(digest, { ...session, usedAtMs: nowMs });
    return session.user;
  }

  end(digest: string): void {
    this.#byDigest.delete(digest);
  }

  #endFirstOf([first]: readonly [string, Session][]): void {
    if (first) this.end(first[0]);
  }
}
