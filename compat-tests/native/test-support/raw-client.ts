import type { Test } from 'tap';
import { type Command, PROTOCOL_VERSION } from '../../../protocols/native/wire/commands.ts';
import { serverErrorName } from '../../../protocols/native/wire/errors.ts';
import { decodeFrame, encodeCommand, encodeContent } from '../../../protocols/native/wire/frames.ts';
import type { MessageMetadata } from '../../../protocols/native/wire/structures.ts';
import { RawSocket } from '../../support/raw-socket.ts';

export const CONNECT: Command<'connect'> = { type: 'connect', clientVersion: 'raw', protocolVersion: PROTOCOL_VERSION };

/** Sends commands one by one, for what no client library would send. */
export class RawClient {
  readonly socket: RawSocket;

  private constructor(socket: RawSocket) {
    this.socket = socket;
  }

  static async open(t: Test, url: string): Promise<RawClient> {
    const socket = await RawSocket.open(new URL(url).host);
    t.teardown(() => socket.destroy());
    return new RawClient(socket);
  }

  static async connect(t: Test, url: string, clientVersion = 'raw'): Promise<RawClient> {
    const client = await RawClient.open(t, url);
    await client.ask({ ...CONNECT, clientVersion });
    return client;
  }

  /** Connects to the broker that a lookup at `url` names for the topic. */
  static async connectFor(t: Test, url: string, topic: string, clientVersion?: string): Promise<RawClient> {
    return RawClient.connect(t, await lookUp(t, url, topic), clientVersion);
  }

  write(command: Command, content: Buffer = Buffer.alloc(0)): void {
    this.socket.write(encodeCommand(command, content.length), content);
  }

  async next(): Promise<Command> {
    const size = (await this.socket.read(4)).readUInt32BE();
    return decodeFrame(await this.socket.read(size)).command;
  }

  ask(command: Command): Promise<Command> {
    this.write(command);
    return this.next();
  }

  /** Opens producer 1, named `p`. */
  produce(topic: string, fields: Partial<Command<'producer'>> = {}): Promise<Command> {
    return this.ask({ type: 'producer', topic, producerId: 1n, requestId: 1n, producerName: 'p', ...fields });
  }

  send(sequenceId: number, payload: Buffer | string, metadata: Partial<MessageMetadata> = {}): void {
    this.write(
      { type: 'send', producerId: 1n, sequenceId: BigInt(sequenceId) },
      contentOf(sequenceId, payload, metadata),
    );
  }
}

/** As clients do, it first asks for the topic's partitions, which creates it. */
export async function lookUp(t: Test, url: string, topic: string): Promise<string> {
  const client = await RawClient.connect(t, url);
  await client.ask({ type: 'partitionedMetadata', topic, requestId: 1n, autoCreate: true });
  const answer = await client.ask({ type: 'lookup', topic, requestId: 2n });
  client.socket.destroy();
  if (answer.type !== 'lookupResponse' || !answer.brokerServiceUrl) throw new Error(`Lookup: ${outcomeOf(answer)}`);
  return answer.brokerServiceUrl;
}

export function contentOf(
  sequenceId: number,
  payload: Buffer | string,
  metadata: Partial<MessageMetadata> = {},
): Buffer {
  return encodeContent(
    { producerName: 'p', sequenceId: BigInt(sequenceId), publishTime: Date.now(), ...metadata },
    Buffer.from(payload),
  );
}

/** Such as `sendReceipt`, or `NotAllowedError: the reason`. */
export function outcomeOf(answer: Command): string {
  return 'error' in answer ? `${serverErrorName(answer.error ?? 0)}: ${answer.message}` : answer.type;
}
