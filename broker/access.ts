export interface Principal {
  readonly name: string;
}

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

export interface ClientOrigin {
  readonly isLoopback: boolean;
}

/** The one place that decides who a client is, for every protocol. */
export interface Access {
  /** Who the client is, or undefined if it is refused. Without credentials it asks to be let in anonymously. */
  authenticate(origin: ClientOrigin, credentials?: Credentials): Promise<Principal | undefined>;
}

const GUEST: Principal = { name: 'guest' };

/** Access for a broker with no users: everyone is `guest`, from loopback only unless `allowAnonymous` is set. */
export function guestAccess(allowAnonymous: boolean): Access {
  return {
    async authenticate(origin, credentials) {
      if (!origin.isLoopback && !allowAnonymous) return undefined;
      const isGuest = !credentials || (credentials.username === 'guest' && credentials.password === 'guest');
      return isGuest ? GUEST : undefined;
    },
  };
}
