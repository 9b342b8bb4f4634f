import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import type { Address } from '../../protocols/handler.ts';
import type { Logger } from '../../storage/logger.ts';
import { StartupError } from '../startup-error.ts';
import { authorityOf } from './addresses.ts';

/** Lets a fleet of clients reconnect at once. The kernel may allow fewer. */
const ACCEPT_BACKLOG = 4096;

export interface ListenOptions extends Address {
  /** As in the flag `--NAME-port`. */
  readonly name: string;
  /** Where the user sets the port, if not with that flag. */
  readonly portSetting?: string;
  readonly maxConnections: number;
  readonly logger: Logger;
}

function explain(error: NodeJS.ErrnoException, portSetting: string): string {
  const otherPort = `choose another with ${portSetting} (0 picks a free one)`;
  switch (error.code) {
    case 'EADDRINUSE':
      return `the port is taken; stop what is using it, or ${otherPort}`;
    case 'EACCES':
      return `this user may not use the port; ${otherPort}`;
    case 'EADDRNOTAVAIL':
    case 'EAFNOSUPPORT':
      return 'this machine has no such address; give --host one that it has';
    default:
      return `${error.message}; check --host and ${portSetting}`;
  }
}

/** Resolves to the port that was bound. */
export async function listen(server: Server, options: ListenOptions): Promise<number> {
  const { name, host, port, maxConnections, logger } = options;
  server.maxConnections = maxConnections;
  try {
    await once(server.listen({ host, port, backlog: ACCEPT_BACKLOG }), 'listening');
  } catch (cause) {
    const reason = explain(cause as NodeJS.ErrnoException, options.portSetting ?? `--${name}-port`);
    throw new StartupError(`cannot listen for ${name} on ${authorityOf(options)}: ${reason}`, { cause });
  }
  server.on('error', (err) => logger.error({ protocol: name, err }, 'could not accept a connection'));
  server.on('drop', (peer) => {
    const client = authorityOf({ host: peer?.remoteAddress ?? '', port: peer?.remotePort ?? 0 });
    logger.warn({ protocol: name, client, maxConnections }, 'refused a connection over the limit');
  });
  return (server.address() as AddressInfo).port;
}
