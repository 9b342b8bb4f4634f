import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Test } from 'tap';
import { FrameSplitter } from '../../../protocols/frame-splitter.ts';
import { decodeFrame, encodeCommand, type Frame } from '../../../protocols/native/wire/frames.ts';

export interface Relay {
  readonly url: string;
  /** Sees each frame from the broker, and returns what the client gets instead, if anything. */
  filter: (frame: Frame) => Frame | undefined;
  /** Breaks every connection. */
  cut(): void;
}

/** Stands between clients and a broker, and keeps them there by rewriting lookups. */
export async function openRelay(t: Test, brokerUrl: string): Promise<Relay> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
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
            frame.command.type === 'lookupResponse' ? { ...frame.command, brokerServiceUrl: relay.url } : frame.command;
          client.write(Buffer.concat([encodeCommand(command, frame.content.length), frame.content]));
        }
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const relay: Relay = {
    url: `pulsar://127.0.0.1:${(server.address() as AddressInfo).port}`,
    filter: (frame) => frame,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  t.teardown(() => {
    server.close();
    relay.cut();
  });
  return relay;
}
