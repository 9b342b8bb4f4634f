import { setTimeout as delay } from 'node:timers/promises';
import { Connection, type Ticket } from './connection.ts';
import type { Servers } from './servers.ts';
import { ZooKeeperError } from './zookeeper.ts';

/** The mean pause after every server has been tried. */
const ROUND_PAUSE_MS = 100;
/** A frozen server accepts connections, so it may hold up the search for only this share of the session's timeout. */
const HANDSHAKE_SHARE = 1 / 4;

export interface Dialled {
  readonly connection: Connection;
  /** Undefined if the session has expired, and then the connection is closed. */
  readonly granted: Ticket | undefined;
}

export function blankTicket(timeoutMs: number): Ticket {
  return { id: Buffer.alloc(8), password: Buffer.alloc(16), timeoutMs };
}

/** Waits for `work`, dropping the connection if that takes longer than `limitMs` or `signal` is aborted. */
export async function within<Result>(
  connection: Connection,
  work: Promise<Result>,
  limitMs: number,
  signal: AbortSignal,
): Promise<Result> {
  const giveUp = (): void => connection.drop('it did not answer in time');
  const timer = setTimeout(giveUp, signal.aborted ? 0 : limitMs);
  signal.addEventListener('abort', giveUp);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', giveUp);
  }
}

/** Tries the servers in turn until one answers. Once `signal` is aborted, fails with the last one's reason. */
export async function dial(servers: Servers, ticket: Ticket, lastZxid: bigint, signal: AbortSignal): Promise<Dialled> {
  let failure: unknown = new ZooKeeperError('UNREACHABLE', 'the ZooKeeper client has stopped connecting');
  for (let attempt = 1; !signal.aborted; attempt++) {
    const connection = new Connection(servers.next(), ticket, lastZxid);
    try {
      const granted = await within(connection, connection.granted, ticket.timeoutMs * HANDSHAKE_SHARE, signal);
      if (granted === undefined) connection.drop('the session has expired');
      return { connection, granted };
    } catch (error) {
      failure = error;
    }
    if (attempt % servers.count === 0) {
      await delay(ROUND_PAUSE_MS * (0.5 + Math.random()), undefined, { signal }).catch(() => undefined);
    }
  }
  throw failure;
}
