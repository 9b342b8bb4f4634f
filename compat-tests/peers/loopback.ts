import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';
const PROBE_TIMEOUT_MS = 10_000;

/** Finds a free port for each name. All are held open together so that no two are the same. */
export async function freePorts<Name extends string>(...names: Name[]): Promise<Record<Name, number>> {
  const servers = names.map(() => createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server, index) => [names[index], (server.address() as AddressInfo).port]);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return Object.fromEntries(ports);
}

/** Whether a server replies to `greeting`. An open port alone proves little: Kafka listens before it serves. */
export async function answers(port: number, greeting: Buffer, host = LOOPBACK): Promise<boolean> {
  return (await firstReply(port, greeting, host)) !== undefined;
}

/** The first bytes with which a server replies to `greeting`, if it does. */
export function firstReply(port: number, greeting: Buffer, host = LOOPBACK): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: PROBE_TIMEOUT_MS });
    const finish = (reply?: Buffer): void => {
      socket.destroy();
      resolve(reply);
    };
    socket.on('data', finish);
    for (const event of ['error', 'close', 'timeout']) socket.on(event, () => finish());
    socket.write(greeting);
  });
}
