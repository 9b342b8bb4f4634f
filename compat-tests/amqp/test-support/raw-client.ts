import { createRequire } from 'node:module';
import { int32, RawSocket } from '../../support/raw-socket.ts';
import { LOGIN } from './login.ts';
import { describeClose } from './refusals.ts';

// amqplib's generated method codec. Its package exports hide it, so it is loaded relative to the entry point.
const defs = createRequire(createRequire(import.meta.url).resolve('amqplib'))('./lib/defs.js');

export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
export const FrameType = { Method: 1, Header: 2, Body: 3, Heartbeat: 8 } as const;
export const FRAME_OVERHEAD_BYTES = 8;
const FRAME_END = 0xce;
const HEADERS_FLAG = 0x2000;

type Fields = Record<string, unknown>;

export interface Frame {
  type: number;
  channel: number;
  payload: Buffer;
}

export interface Method {
  /** As amqplib spells it, such as `BasicGetOk`. */
  name: string;
  fields: Fields;
}

export interface OpenOptions {
  startOk?: Fields;
  tuneOk?: Fields;
  virtualHost?: string;
}

/** A client that sends single frames, for what amqplib would not send or does not show. */
export class RawClient {
  readonly socket: RawSocket;

  private constructor(socket: RawSocket) {
    this.socket = socket;
  }

  static async connect(hostAndPort: string): Promise<RawClient> {
    return new RawClient(await RawSocket.open(hostAndPort));
  }

  /** Returns the fields of connection.start. */
  start(): Promise<Fields> {
    this.socket.write(PROTOCOL_HEADER);
    return this.expect('ConnectionStart');
  }

  async logIn(startOk: Fields = {}): Promise<void> {
    await this.start();
    const plain = {
      clientProperties: {},
      mechanism: 'PLAIN',
      response: Buffer.from(`\0${LOGIN.username}\0${LOGIN.password}`),
      locale: 'en_US',
    };
    this.send(0, 'ConnectionStartOk', { ...plain, ...startOk });
  }

  /** Goes as far as sending connection.open. */
  async requestOpen({ startOk, tuneOk, virtualHost = '/' }: OpenOptions = {}): Promise<void> {
    await this.logIn(startOk);
    const offer = await this.expect('ConnectionTune');
    this.send(0, 'ConnectionTuneOk', { ...offer, heartbeat: 0, ...tuneOk });
    this.send(0, 'ConnectionOpen', { virtualHost });
  }

  /** Opens the connection and channel 1. */
  async open(options: OpenOptions = {}): Promise<void> {
    await this.requestOpen(options);
    await this.expect('ConnectionOpenOk');
    await this.call('ChannelOpen');
  }

  send(channel: number, name: string, fields: Fields = {}): void {
    this.socket.write(method(channel, name, fields));
  }

  /** Sends a method on channel 1 and returns the fields of its `-ok`, which must be the next frame. */
  call(name: string, fields: Fields = {}): Promise<Fields> {
    this.send(1, name, fields);
    return this.expect(`${name}Ok`);
  }

  async readFrame(): Promise<Frame> {
    const header = await this.socket.read(7);
    const rest = await this.socket.read(header.readUInt32BE(3) + 1);
    if (rest.at(-1) !== FRAME_END) throw new Error('The broker sent a frame with a bad end byte');
    return { type: header.readUInt8(0), channel: header.readUInt16BE(1), payload: rest.subarray(0, -1) };
  }

  async readMethod(): Promise<Method> {
    const { type, payload } = await this.readFrame();
    if (type !== FrameType.Method) throw new Error(`Expected a method but got a frame of type ${type}`);
    const id = payload.readUInt32BE();
    return { name: defs.info(id).name, fields: defs.decode(id, payload.subarray(4)) };
  }

  async expect(name: string): Promise<Fields> {
    const next = await this.readMethod();
    if (next.name !== name) throw new Error(`Expected ${name} but got ${JSON.stringify(next)}`);
    return next.fields;
  }

  /** Reads a connection.close, completes the closing handshake and describes the close. */
  async connectionRefusal(): Promise<string> {
    const fields = await this.expect('ConnectionClose');
    this.send(0, 'ConnectionCloseOk');
    return describeClose(fields);
  }

  /** Gets a message with no-ack, and returns its property flags and list as sent, and the payloads of its body. */
  async get(queue: string): Promise<{ properties: Buffer; bodyFrames: Buffer[] }> {
    await this.call('BasicGet', { queue, noAck: true });
    const { payload } = await this.readFrame();
    const bodyFrames: Buffer[] = [];
    for (let missing = Number(payload.readBigUInt64BE(4)); missing > 0; ) {
      const next = await this.readFrame();
      bodyFrames.push(next.payload);
      missing -= next.payload.length;
    }
    return { properties: payload.subarray(12), bodyFrames };
  }
}

export function method(channel: number, name: string, fields: Fields = {}): Buffer {
  return defs.encodeMethod(defs[name], channel, fields);
}

export function frame(type: number, channel: number, payload: Buffer, end = FRAME_END): Buffer {
  return Buffer.concat([Buffer.of(type, channel >> 8, channel & 0xff), int32(payload.length), payload, Buffer.of(end)]);
}

/** `properties` is the flags and the property list. */
export function contentHeader(channel: number, bodyBytes: number, properties: Buffer = Buffer.alloc(2)): Buffer {
  const fixed = Buffer.alloc(12);
  fixed.writeUInt16BE(defs.BasicProperties);
  fixed.writeBigUInt64BE(BigInt(bodyBytes), 4);
  return frame(FrameType.Header, channel, Buffer.concat([fixed, properties]));
}

/** The three frames that publish a short message to a queue. */
export function publishFrames(
  channel: number,
  queue: string,
  text: string,
  properties?: Buffer,
): [Buffer, Buffer, Buffer] {
  return [
    method(channel, 'BasicPublish', { routingKey: queue }),
    contentHeader(channel, Buffer.byteLength(text), properties),
    frame(FrameType.Body, channel, Buffer.from(text)),
  ];
}

/** One entry of a field table, with the value given in hex. */
export function tableEntry(key: string, tag: string, valueHex: string): Buffer {
  return Buffer.concat([Buffer.of(key.length), Buffer.from(key + tag), Buffer.from(valueHex, 'hex')]);
}

/** Properties that hold nothing but a headers table. */
export function headersProperty(...entries: Buffer[]): Buffer {
  const table = Buffer.concat(entries);
  return Buffer.concat([Buffer.of(HEADERS_FLAG >> 8, 0), int32(table.length), table]);
}
