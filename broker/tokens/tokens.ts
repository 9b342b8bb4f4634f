/** Finds the secret part of each token in a text. */
export const TOKEN_SECRETS = /(?<=hrt_(?:http)?[\da-f]{16}_)[\da-f]+/g;
/** Starts the id of a token that the HTTP port takes too. The id is stored and is part of the secret, so it cannot be changed. */
export const HTTP_ID_PREFIX = 'http';

export const isForHttp = ({ id }: Token): boolean => id.startsWith(HTTP_ID_PREFIX);

/** What is known of a token. Its secret is not among it. */
export interface Token {
  readonly id: string;
  readonly user: string;
  readonly description: string;
  readonly issuedAtMs: number;
  readonly expiresAtMs?: number | undefined;
}

export interface TokenRequest {
  readonly user: string;
  readonly description?: string | undefined;
  /** Without it the token lasts until it is revoked. */
  readonly lifetimeMs?: number | undefined;
  /** Without it the token is for native clients only, and so never has the powers of its user's tags. */
  readonly isForHttp?: boolean | undefined;
}

/**
 * Secrets that log in as a user, with that user's rights. They go with their user. Reads come from memory. A change is
 * stored, and holds on every broker, when it resolves.
 */
export interface Tokens {
  /** Oldest first, with those that have expired. */
  list(user: string): Token[];
  /** The secret is given only here. Rejects with `InvalidUserError`. */
  issue(request: TokenRequest): Promise<{ token: Token; secret: string }>;
  /** Resolves to whether the user had such a token. */
  revoke(user: string, id: string): Promise<boolean>;
  /** The token that this is the secret of, if it is valid. */
  verify(secret: string): Token | undefined;
  /** False once it has expired, been revoked or lost its user. */
  isValid(id: string): boolean;
  /** Calls back after a token is revoked, on whichever broker. Returns the way to stop. */
  onRevoked(listener: () => void): () => void;
}
