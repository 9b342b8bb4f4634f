import type { Credentials, Principal } from '../../../broker/access.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import { MAX_MESSAGE_BYTES } from '../limits.ts';
import { type Command, PROTOCOL_VERSION } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';

/** The first in which every client reads checksums, batches and the last message id. */
const MIN_PROTOCOL_VERSION = 12;

function credentialsOf({ authMethodName, authData }: Command<'connect'>): Credentials | undefined {
  if (!authMethodName || authMethodName === 'none') return undefined;
  const text = authData?.toString() ?? '';
  const colon = text.indexOf(':');
  if (authMethodName !== 'basic' || colon < 0) {
    throw new Refusal('AuthenticationError', "the only authentication method is 'basic', with a user and a password");
  }
  return { username: text.slice(0, colon), password: text.slice(colon + 1) };
}

/** Who the client is. Throws a `Refusal` if it may not connect. */
export async function admit(
  connect: Command<'connect'>,
  client: ClientConnection,
  broker: BrokerView,
): Promise<Principal> {
  if ((connect.protocolVersion ?? 0) < MIN_PROTOCOL_VERSION) {
    throw new Refusal('UnsupportedVersionError', `protocol version ${MIN_PROTOCOL_VERSION} or newer is needed`);
  }
  const credentials = credentialsOf(connect);
  const principal = await broker.access.authenticate(client, credentials);
  if (!principal) throw new Refusal('AuthenticationError', 'the login was refused');
  // A session reaches every topic, which would get round the permissions of any lesser user.
  if (credentials && !broker.users.get(principal.name)?.tags.includes('administrator')) {
    throw new Refusal('AuthorizationError', "only users with the tag 'administrator' may use the native protocol");
  }
  return principal;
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
