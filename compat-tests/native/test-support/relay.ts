import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import type { Test } from 'tap';
import { FrameSplitter } from '../../../protocols/frame-splitter.ts';
import { decodeFrame, encodeCommand, type Frame } from '../../../protocols/native/wire/frames.ts';

export interface Relay {
  readonly url: string;
  /** Sees each frame from a broker, and returns what the client gets instead, if anything. */
  filter: (frame: Frame) => Frame | undefined;
  /** Breaks every connection. */
  cut(): void;
}

/** Stands between clients and each of the brokers, and keeps them there by rewriting lookups. Its URL is the first's. */
export async function openRelay(t: Test, brokerUrls: readonly string[]): Promise<Relay> {
  const sockets = new Set<Socket>();
  const relayUrls = new Map<string, string>();
  const forward = (client: Socket, brokerUrl: string): void => {
    const broker = connect({ port: Number(new URL(brokerUrl).port), host: '127.0.0.1', noDelay: true });
    for (const socket of [client, broker]) {
      sockets.add(socket);
      socket.on('error', () => undefined);
    }
    client.on('close', () => broker.destroy()).pipe(broker);
    const input = new FrameSplitter(2 ** 24, Error);
    broker
      .on('close', () => client.destroy())
      .on('data', (chunk) => {
        input.push(chunk);
        for (let bytes = input.next(); bytes; bytes = input.next()) {
          const frame = relay.filter(decodeFrame(bytes));
          if (!frame) continue;
          const command =
            frame.command.type === 'lookupResponse'
              ? { ...frame.command, brokerServiceUrl: relayUrls.get(frame.command.brokerServiceUrl) }
              : frame.command;
          client.write(Buffer.concat([encodeCommand(command, frame.content.length), frame.content]));
        }
      });
  };
  const servers: Server[] = [];
  for (const brokerUrl of brokerUrls) {
    const server = createServer({ noDelay: true }, (client) => forward(client, brokerUrl));
    servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    relayUrls.set(brokerUrl, `pulsar://127.0.0.1:${(server.address() as AddressInfo).port}`);
  }
  const relay: Relay = {
    url: relayUrls.get(brokerUrls[0]),
    filter: (frame) => frame,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  t.teardown(() => {
    for (const server of servers) server.close();
    relay.cut();
  });
  return relay;
}
