import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Address, ClientConnection } from '../../handler.ts';
import { Channels } from '../channel/channels.ts';
import { AmqpError, NO_METHOD } from '../wire/errors.ts';
import { textOf } from '../wire/field-value.ts';
import type { Login, Server, Session } from './session.ts';
import type { Transport } from './transport.ts';

export interface SessionParts {
  readonly server: Server;
  readonly client: ClientConnection;
  readonly transport: Transport;
  readonly fail: Session['fail'];
  readonly closed: Session['closed'];
  readonly faults: Session['faults'];
}

export function describeAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** The name that the application gave its connection, or else that of its library. */
export function clientNameOf({ clientProperties }: Pick<Login, 'clientProperties'>): string | undefined {
  return textOf(clientProperties.get('connection_name')) ?? textOf(clientProperties.get('product'));
}

export function openSession(login: Login, parts: SessionParts): { session: Session; channels: Channels } {
  const { server, client, transport, fail, closed, faults } = parts;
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
    faults,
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
