import type { Principal } from '../../../broker/access.ts';
import type { Token } from '../../../broker/tokens/tokens.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import { MAX_MESSAGE_BYTES } from '../limits.ts';
import { type Command, PROTOCOL_VERSION } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';

/** The first in which every client reads checksums, batches and the last message id. */
const MIN_PROTOCOL_VERSION = 12;

export interface Login {
  readonly principal: Principal;
  /** Why it has ceased to hold, if it has. */
  lapse(): string | undefined;
}

interface Attempt {
  readonly principal: Principal | undefined;
  /** Whom the client claims to be, for the log. */
  readonly user?: string | undefined;
  readonly token?: Token | undefined;
}

type Method = (data: string, client: ClientConnection, broker: BrokerView) => Attempt | Promise<Attempt>;

const anonymous: Method = async (_data, client, { access }) => ({ principal: await access.authenticate(client) });

const basic: Method = async (data, client, { access }) => {
  const colon = data.indexOf(':');
  if (colon < 0) throw new Refusal('AuthenticationError', "the method 'basic' takes USER:PASSWORD");
  const user = data.slice(0, colon);
  return { user, principal: await access.authenticate(client, { username: user, password: data.slice(colon + 1) }) };
};

const byToken: Method = (data, client, { access, tokens }) => {
  // Some clients send a token's file as it is, with its line break.
  const token = tokens.verify(data.trim());
  return { user: token?.user, token, principal: token && access.admit(client, token.user) };
};

const byCertificate: Method = (_data, client, { access }) => {
  const user = client.certifiedName;
  return { user, principal: user === undefined ? undefined : access.admit(client, user) };
};

const METHODS: ReadonlyMap<string, Method> = new Map([
  ['none', anonymous],
  ['basic', basic],
  ['token', byToken],
  ['tls', byCertificate],
]);

/** Who the client is. Throws a `Refusal` if it may not connect. */
export async function admit(connect: Command<'connect'>, client: ClientConnection, broker: BrokerView): Promise<Login> {
  if ((connect.protocolVersion ?? 0) < MIN_PROTOCOL_VERSION) {
    throw new Refusal('UnsupportedVersionError', `protocol version ${MIN_PROTOCOL_VERSION} or newer is needed`);
  }
  const name = connect.authMethodName || 'none';
  const method = METHODS.get(name);
  if (!method) throw new Refusal('AuthenticationError', "the authentication methods are 'token', 'basic' and 'tls'");
  const { principal, user, token } = await method(connect.authData?.toString() ?? '', client, broker);
  if (!principal) {
    // The name is logged only if it is a user's, since a token or a password is easily sent in its place.
    const fields = { user: broker.users.get(user ?? '')?.name, mechanism: name, certifiedName: client.certifiedName };
    client.logger.warn(fields, 'login refused');
    throw new Refusal('AuthenticationError', method === anonymous ? 'a login is required' : 'the login was refused');
  }
  const { users, tokens } = broker;
  const userId = users.idOf(principal.name);
  const lapse = (): string | undefined => {
    if (method === anonymous) return undefined;
    if (users.idOf(principal.name) !== userId) return `user '${principal.name}' is deleted`;
    return token && !tokens.isValid(token.id) ? `the token ${token.id} has expired or been revoked` : undefined;
  };
  return { principal, lapse };
}

export function connectedAnswer(connect: Command<'connect'>, broker: BrokerView): Command<'connected'> {
  return {
    type: 'connected',
    serverVersion: `Headrace ${broker.version}`,
    protocolVersion: Math.min(connect.protocolVersion ?? 0, PROTOCOL_VERSION),
    maxMessageSize: MAX_MESSAGE_BYTES,
    featureFlags: { supportsMetadataWithoutAutoCreation: true },
  };
}
