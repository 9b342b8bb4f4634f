import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Clock } from '../../storage/clock.ts';
import { KeyedQueue } from '../../storage/keyed-queue.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../storage/metadata/metadata-store.ts';
import type { Definitions } from '../definitions.ts';
import { InvalidUserError, type Users } from '../users/users.ts';
import { HTTP_ID_PREFIX, type Token, type TokenRequest, type Tokens } from './tokens.ts';

const TOKENS = 'tokens';
export const MAX_TOKENS = 100_000;
const MAX_DESCRIPTION_BYTES = 255;
/** Of the records that no longer log in, each new token clears away this many. */
const SWEPT_AT_ONCE = 16;
const SETTLING_MS = 60 * 60_000;

const ID_BYTES = 8;
const SECRET_BYTES = 32;
/** The prefix lets a scanner for leaked secrets know one. */
const SECRET_FORM = /^hrt_((?:http)?[\da-f]{16})_[\da-f]{64}$/;

interface StoredToken extends Token {
  /** So that a later user of the same name does not inherit it. */
  readonly userId: string;
  /** SHA-256, in base64. The secret is 256 random bits, so neither a salt nor a slow hash would add anything. */
  readonly digest: string;
}

const keyOf = (id: string): string => metadataKey(TOKENS, id);
const digestOf = (secret: string): Buffer => createHash('sha256').update(secret).digest();
const withoutDigest = ({ userId: _userId, digest: _digest, ...token }: StoredToken): Token => token;

export interface TokenStoreParts {
  readonly metadata: MetadataStore;
  readonly definitions: Definitions;
  readonly users: Users;
  readonly clock: Clock;
}

export class TokenStore implements Tokens {
  readonly #parts: TokenStoreParts;
  readonly #changes = new KeyedQueue();
  readonly #byKey = new Map<string, StoredToken>();
  readonly #listeners = new Set<() => void>();

  private constructor(parts: TokenStoreParts) {
    this.#parts = parts;
  }

  static async open(parts: TokenStoreParts): Promise<TokenStore> {
    const store = new TokenStore(parts);
    const { metadata, definitions } = parts;
    await definitions.follow(TOKENS, {
      load: async () => {
        for (const entry of await metadata.list(TOKENS)) store.#set(entry.key, parseJson<StoredToken>(entry));
      },
      refresh: (key) =>
        store.#changes.run(key, async () => {
          const entry = await metadata.get(key);
          store.#set(key, entry && parseJson<StoredToken>(entry));
        }),
    });
    return store;
  }

  list(user: string): Token[] {
    const own = [...this.#byKey.values()].filter((token) => token.user === user && this.#hasUser(token));
    return own.map(withoutDigest).sort((a, b) => a.issuedAtMs - b.issuedAtMs);
  }

  async issue({
    user,
    description = '',
    lifetimeMs,
    isForHttp,
  }: TokenRequest): Promise<{ token: Token; secret: string }> {
    const { users, clock } = this.#parts;
    const userId = users.idOf(user);
    if (userId === undefined) throw new InvalidUserError(`there is no user ${JSON.stringify(user)}`);
    if (Buffer.byteLength(description) > MAX_DESCRIPTION_BYTES) {
      throw new InvalidUserError(`a token's description may have at most ${MAX_DESCRIPTION_BYTES} bytes`);
    }
    await this.#sweep();
    if (this.#byKey.size >= MAX_TOKENS) throw new InvalidUserError(`there may be at most ${MAX_TOKENS} tokens`);
    const id = (isForHttp ? HTTP_ID_PREFIX : '') + randomBytes(ID_BYTES).toString('hex');
    const secret = `hrt_${id}_${randomBytes(SECRET_BYTES).toString('hex')}`;
    const issuedAtMs = clock.nowMs();
    const expiresAtMs = lifetimeMs === undefined ? undefined : issuedAtMs + lifetimeMs;
    const token = { id, user, description, issuedAtMs, expiresAtMs };
    await this.#change(id, { ...token, userId, digest: digestOf(secret).toString('base64') });
    return { token, secret };
  }

  async revoke(user: string, id: string): Promise<boolean> {
    if (!this.list(user).some((token) => token.id === id)) return false;
    await this.#change(id, undefined);
    return true;
  }

  verify(secret: string): Token | undefined {
    const id = SECRET_FORM.exec(secret)?.[1];
    const token = id === undefined ? undefined : this.#byKey.get(keyOf(id));
    if (!token || !timingSafeEqual(digestOf(secret), Buffer.from(token.digest, 'base64'))) return undefined;
    return this.#logsIn(token) ? withoutDigest(token) : undefined;
  }

  isValid(id: string): boolean {
    const token = this.#byKey.get(keyOf(id));
    return token !== undefined && this.#logsIn(token);
  }

  onRevoked(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #hasUser({ user, userId }: StoredToken): boolean {
    return this.#parts.users.idOf(user) === userId;
  }

  #logsIn(token: StoredToken): boolean {
    return this.#hasUser(token) && this.#parts.clock.nowMs() < (token.expiresAtMs ?? Number.POSITIVE_INFINITY);
  }

  async #sweep(): Promise<void> {
    const { clock } = this.#parts;
    // This broker may not yet have heard of the user of a token that another has only just issued.
    const settledBeforeMs = clock.nowMs() - SETTLING_MS;
    const spent = [...this.#byKey.values()].filter((each) => each.issuedAtMs < settledBeforeMs && !this.#logsIn(each));
    await Promise.all(spent.slice(0, SWEPT_AT_ONCE).map(({ id }) => this.#change(id, undefined)));
  }

  async #change(id: string, token: StoredToken | undefined): Promise<void> {
    const key = keyOf(id);
    await this.#changes.run(key, async () => {
      await this.#parts.metadata.commit([token ? putJson(key, token) : { type: 'delete', key }]);
      this.#set(key, token);
    });
    await this.#parts.definitions.announce([key]);
  }

  #set(key: string, token: StoredToken | undefined): void {
    if (token) this.#byKey.set(key, token);
    else if (this.#byKey.delete(key)) for (const listener of this.#listeners) listener();
  }
}
