import { Socket } from 'node:net';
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

function localAddress({ socket }: ClientConnection): Address {
  const isNetwork = socket instanceof Socket;
  return { host: (isNetwork && socket.localAddress) || 'unknown', port: (isNetwork && socket.localPort) || 0 };
}

function describe({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function openSession(login: Login, parts: SessionParts): { session: Session; channels: Channels } {
  const { server, client, transport, fail, closed } = parts;
  const { messageClock } = server.broker;
  const local = localAddress(client);
  const session: Session = {
    ...login,
    server,
    name: `${describe(client.remote)} -> ${describe(local)}`,
    remote: client.remote,
    local,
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
