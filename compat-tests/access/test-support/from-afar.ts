import { once } from 'node:events';
import { type AddressInfo, connect, createServer, Socket } from 'node:net';
import type { Test } from 'tap';

/** From the range that is set aside for documentation. Nothing is sent to it. */
export const REMOTE_HOST = '203.0.113.9';

/**
 * Returns a way to make a URL through which a broker in this process sees its clients at `REMOTE_HOST`. It is a relay on
 * loopback, whose sockets report that address to the broker until the test ends.
 */
export function fromAfar(t: Test): (url: string) => Promise<string> {
  const outgoing = new Set<Socket>();
  // Node does not let `remoteAddress` be redefined, so the method behind it is.
  const internals = Socket.prototype as unknown as { _getpeername(): AddressInfo };
  const peerOf = internals._getpeername;
  internals._getpeername = function (this: Socket): AddressInfo {
    const peer = peerOf.call(this);
    return [...outgoing].some(({ localPort }) => localPort === peer.port) ? { ...peer, address: REMOTE_HOST } : peer;
  };
  t.teardown(() => {
    internals._getpeername = peerOf;
  });
  return async (url) => {
    const { hostname, port } = new URL(url);
    const relay = createServer((client) => {
      const broker = connect(Number(port), hostname);
      outgoing.add(broker.on('close', () => outgoing.delete(broker)));
      client.on('error', () => broker.destroy()).pipe(broker);
      broker.on('error', () => client.destroy()).pipe(client);
    });
    await once(relay.listen(0, hostname), 'listening');
    t.teardown(() => void relay.close());
    return url.replace(`:${port}`, `:${(relay.address() as AddressInfo).port}`);
  };
}
