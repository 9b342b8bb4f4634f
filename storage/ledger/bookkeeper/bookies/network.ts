import { connect } from 'node:net';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface LinkListener {
  /** The listener may keep the chunk. */
  received(chunk: Buffer): void;
  /** Never called before `Network` has returned the link. */
  lost(reason: string): void;
}

/** A stream of bytes. It takes writes while it is still connecting. */
export interface Link {
  write(frame: Buffer): void;
  destroy(): void;
}

/** Injected, so that a simulation can stand in for the bookies. */
export type Network = (address: Address, listener: LinkListener) => Link;

const KEEP_ALIVE_MS = 30_000;

/** What is written in one turn of the event loop leaves in one system call. */
export const tcpNetwork: Network = ({ host, port }, listener) => {
  const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS });
  socket.on('data', (chunk) => listener.received(chunk));
  socket.on('error', (error) => listener.lost(error.message));
  socket.on('close', () => listener.lost('it closed the connection'));
  const uncork = (): void => socket.uncork();
  return {
    write(frame) {
      if (socket.writableCorked === 0) {
        socket.cork();
        setImmediate(uncork);
      }
      socket.write(frame);
    },
    destroy: () => socket.destroy(),
  };
};
