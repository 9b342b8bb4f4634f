import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Address, ClientConnection } from '../../handler.ts';
import { Channels } from '../channel/channels.ts';
import { AmqpError, NO_METHOD } from '../wire/errors.ts';
import type { Login, Server, Session } from './session.ts';
import type { Transport } from './transport.ts';

export interface SessionParts {
  readonly server: Server;
  readonly client: ClientConnection;
  readonly transport: Transport;
  readonly fail: Session['fail'];
  readonly closed: Session['closed'];
}

export function describeAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function openSession(login: Login, parts: SessionParts): { session: Session; channels: Channels } {
  const { server, client, transport, fail, closed } = parts;
  const { messageClock } = server.broker;
  const session: Session = {
    ...login,
    server,
    name: `${describeAddress(client.remote)} -> ${describeAddress(login.local)}`,
    remote: client.remote,
    encryption: client.encryption,
    certifiedName: client.certifiedName,
    connectedAtMs: messageClock.nowMs(),
    traffic: transport,
    messageClock,
    logger: client.logger,
    output: transport.output,
    gate: transport.gate,
    gets: new SerialQueue(),
    exclusiveQueues: new Set(),
    isClosing: false,
    channels: () => channels.list(),
    close: (reason) => fail(new AmqpError('CONNECTION_FORCED', reason), NO_METHOD),
    closed,
    fail,
  };
  const channels = new Channels(session);
  return { session, channels };
}
