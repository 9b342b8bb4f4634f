import type { Principal } from '../../../broker/access.ts';
import { TooManyLoginsError } from '../../../broker/users/hashing-queue.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_LOGIN_REQUEST_BYTES } from '../limits.ts';
import { Refusal } from '../refusal.ts';
import { ProtocolError } from '../wire/protocol-error.ts';
import { BAD_CREDENTIALS, type Exchange, LoginError, type Mechanism } from './mechanism.ts';
import { plain } from './plain.ts';
import { scram } from './scram.ts';

export const MECHANISMS: ReadonlyMap<string, Mechanism> = new Map([
  ['PLAIN', plain],
  ['SCRAM-SHA-256', scram('sha256')],
  ['SCRAM-SHA-512', scram('sha512')],
]);

/** Who one connection's client is. Any refusal is final: the connection closes once it has been sent. */
export class Login {
  /** Undefined while the client may send nothing but ApiVersions and SASL. */
  principal: Principal | undefined;
  /** The user that the client has proved to be. It stays through a re-authentication. */
  username: string | undefined;
  isRefused = false;
  /** After SaslHandshake v0, the client's messages come as frames with no header. */
  expectsBareToken = false;
  readonly #broker: BrokerView;
  readonly #client: ClientConnection;
  #exchange: Exchange | undefined;
  #mechanism: string | undefined;

  constructor(broker: BrokerView, client: ClientConnection) {
    this.#broker = broker;
    this.#client = client;
  }

  /** Settles who the client is for as long as it does no SASL. */
  async presume(): Promise<void> {
    const { access } = this.#broker;
    const { certifiedName } = this.#client;
    this.principal = certifiedName === undefined ? undefined : access.admit(this.#client, certifiedName);
    this.username = this.principal?.name;
    this.principal ??= await access.authenticate(this.#client);
  }

  /** As in Kafka, a client may log in again, with the same mechanism and as the same user. */
  begin(mechanismName: string, hasBareTokens: boolean): Refusal | undefined {
    const mechanism = MECHANISMS.get(mechanismName);
    if (this.#exchange) return this.#refuse(ErrorCode.IllegalSaslState, 'a login is under way');
    if (!mechanism) {
      return this.#refuse(
        ErrorCode.UnsupportedSaslMechanism,
        `the mechanisms are ${[...MECHANISMS.keys()].join(', ')}`,
      );
    }
    if (this.#mechanism === undefined) this.username = undefined;
    else if (this.#mechanism !== mechanismName || hasBareTokens) {
      return this.#refuse(ErrorCode.IllegalSaslState, `to log in again takes ${this.#mechanism} and SaslHandshake v1`);
    }
    this.principal = undefined;
    this.expectsBareToken = hasBareTokens;
    this.#mechanism = mechanismName;
    this.#exchange = mechanism(this.#broker, this.#client);
    return undefined;
  }

  /** Resolves to the reply to the client's message. */
  async step(token: Buffer): Promise<Buffer | Refusal> {
    if (!this.#exchange) return this.#refuse(ErrorCode.IllegalSaslState, 'SaslHandshake must come first');
    try {
      // A client that may stay anonymous can have sent it before its frames were limited.
      if (token.length > MAX_LOGIN_REQUEST_BYTES)
        throw new LoginError(`a message is over ${MAX_LOGIN_REQUEST_BYTES} bytes`);
      const { reply, username } = await this.#exchange(token.toString());
      if (username !== undefined) this.#admit(username);
      return Buffer.from(reply);
    } catch (error) {
      // Clients give up after a refusal, and try again after a closed connection.
      if (error instanceof TooManyLoginsError) throw new ProtocolError(error.message);
      if (!(error instanceof LoginError)) throw error;
      return this.#refuse(
        ErrorCode.SaslAuthenticationFailed,
        `Authentication failed: ${error.message}`,
        error.username,
      );
    }
  }

  #admit(username: string): void {
    if ((this.username ?? username) !== username) throw new LoginError('a connection cannot change its user', username);
    this.principal = this.#broker.access.admit(this.#client, username);
    if (!this.principal) throw new LoginError(BAD_CREDENTIALS, username);
    this.username = username;
    this.expectsBareToken = false;
    this.#exchange = undefined;
    this.#client.logger.debug({ user: username, mechanism: this.#mechanism }, 'a client has logged in');
  }

  #refuse(errorCode: ErrorCode, cause: string, claimedName?: string): Refusal {
    this.isRefused = true;
    this.principal = undefined;
    // A name that is no user's may be a password in the wrong place.
    const user = claimedName === undefined ? undefined : this.#broker.users.get(claimedName)?.name;
    this.#client.logger.warn({ user, mechanism: this.#mechanism, cause }, 'refused a login');
    return new Refusal(errorCode, cause);
  }
}
