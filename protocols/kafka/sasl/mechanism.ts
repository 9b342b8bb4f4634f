import type { BrokerView, ClientConnection } from '../../handler.ts';

/** Ends a login. The message is fit for the client and the log: it quotes nothing of what the client sent. */
export class LoginError extends Error {
  override readonly name = 'LoginError';
  /** The name that the client claimed, if it got that far. */
  readonly username: string | undefined;

  constructor(message: string, username?: string) {
    super(message);
    this.username = username;
  }
}

/** The same words for a wrong password as for an unknown user. */
export const BAD_CREDENTIALS = 'invalid username or password';

export function checkAuthorizationId(authorizationId: string, username: string): void {
  if (authorizationId === '' || authorizationId === username) return;
  throw new LoginError('the authorization id must be empty, or the username', username);
}

export interface Step {
  readonly reply: string;
  /** In the last step: the user whose password the client has shown that it knows. */
  readonly username?: string;
}

/** One login under way. It takes each of the client's messages in turn, and rejects with `LoginError`. */
export type Exchange = (message: string) => Promise<Step>;

export type Mechanism = (broker: BrokerView, client: ClientConnection) => Exchange;
