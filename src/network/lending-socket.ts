import { type OnReadOpts, Socket, type SocketConstructorOpts } from 'node:net';

/** Enough to empty a busy socket in a read or two, and small enough to stay in the processor's cache. */
const READ_BYTES = 256 * 1024;

/** One for the process: a read and its `data` event happen in one step. */
let readBuffer: Buffer | undefined;

interface WithHandle {
  _handle?: { useUserBuffer?: unknown } | null;
}

/**
 * A socket for the same connection, whose `data` chunks are good only until their event returns. Otherwise Node allocates
 * 64 KiB for every read. Its `onread` option avoids that, but a server cannot ask for it, so the accepted socket's private
 * handle is moved to a new one. Where the handle is not as expected, the accepted socket serves. It must not have read yet.
 */
export function lendingSocket(accepted: Socket): Socket {
  const handle = (accepted as WithHandle)._handle;
  if (typeof handle?.useUserBuffer !== 'function') return accepted;
  readBuffer ??= Buffer.allocUnsafeSlow(READ_BYTES);
  const buffer = readBuffer;
  const onread: OnReadOpts = {
    buffer,
    callback: (length) => {
      socket.emit('data', buffer.subarray(0, length));
      return true;
    },
  };
  const socket = new Socket({ handle, onread, manualStart: true } as SocketConstructorOpts);
  (accepted as WithHandle)._handle = null;
  // The server goes on counting the accepted socket, for its limit on connections and for its own `close`.
  socket.once('close', () => accepted.destroy());
  return socket;
}
