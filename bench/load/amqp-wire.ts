// Just enough of AMQP 0-9-1 for one channel. It shares no code with the broker, so that neither hides the other's bug.
import { int8, int16, int32, int64, readCounter, sized } from './bytes.ts';
import { RawConnection } from './raw-connection.ts';

export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
const FrameType = { method: 1, header: 2, body: 3 } as const;
const FRAME_HEADER_BYTES = 7;
const FRAME_END = int8(0xce);
const MAX_FRAME_BYTES = 131_072;
const READ_BUFFER_BYTES = 8 * MAX_FRAME_BYTES;
const CHANNEL = 1;
const BASIC_CLASS = 60;
const EMPTY_TABLE = int32(0);

/** The class id in the high half and the method id in the low, as they lie on the wire. */
const Method = {
  start: 0x0a_000a,
  startOk: 0x0a_000b,
  tune: 0x0a_001e,
  tuneOk: 0x0a_001f,
  open: 0x0a_0028,
  openOk: 0x0a_0029,
  close: 0x0a_0032,
  closeOk: 0x0a_0033,
  channelOpen: 0x14_000a,
  channelOpenOk: 0x14_000b,
  channelClose: 0x14_0028,
  qos: 0x3c_000a,
  qosOk: 0x3c_000b,
  consume: 0x3c_0014,
  consumeOk: 0x3c_0015,
  publish: 0x3c_0028,
  deliver: 0x3c_003c,
  ack: 0x3c_0050,
  confirmSelect: 0x55_000a,
  confirmSelectOk: 0x55_000b,
} as const;

function shortText(value: string): Buffer {
  return Buffer.concat([int8(Buffer.byteLength(value)), Buffer.from(value)]);
}

function frame(type: number, channel: number, ...payload: Buffer[]): Buffer {
  return Buffer.concat([int8(type), int16(channel), sized(...payload), FRAME_END]);
}

function method(channel: number, id: number, ...fields: Buffer[]): Buffer {
  return frame(FrameType.method, channel, int32(id), ...fields);
}

/** A persistent message, by default through the default exchange. The body ends one byte before the result does. */
export function publishFrames(routingKey: string, body: Buffer, exchange = ''): Buffer {
  const [deliveryModeFlag, persistent] = [int16(0x1000), int8(2)];
  return Buffer.concat([
    method(CHANNEL, Method.publish, int16(0), shortText(exchange), shortText(routingKey), int8(0)),
    frame(FrameType.header, CHANNEL, int16(BASIC_CLASS), int16(0), int64(body.length), deliveryModeFlag, persistent),
    frame(FrameType.body, CHANNEL, body),
  ]);
}

/** As `publishFrames`, to a delayed exchange. The delay is an int32 that starts `DELAY_BEFORE_BODY` bytes before the body. */
export function delayedPublishFrames(exchange: string, routingKey: string, body: Buffer): Buffer {
  const [headersAndDeliveryModeFlags, persistent] = [int16(0x3000), int8(2)];
  const properties = [headersAndDeliveryModeFlags, sized(shortText('x-delay'), Buffer.from('I'), int32(0)), persistent];
  return Buffer.concat([
    method(CHANNEL, Method.publish, int16(0), shortText(exchange), shortText(routingKey), int8(0)),
    frame(FrameType.header, CHANNEL, int16(BASIC_CLASS), int16(0), int64(body.length), ...properties),
    frame(FrameType.body, CHANNEL, body),
  ]);
}

/** The delay itself, the delivery mode, the end of their frame and the start of the body's. */
export const DELAY_BEFORE_BODY = 4 + 1 + FRAME_END.length + FRAME_HEADER_BYTES;

/** A fixed count, so that every broker gets the same acks however it groups its writes. Keep it below the prefetch. */
export const DELIVERIES_PER_ACK = 100;
const ACK_MULTIPLE = method(CHANNEL, Method.ack, int64(0), int8(1));
const ACK_TAG_POSITION = FRAME_HEADER_BYTES + 4;

export interface ChannelEvents {
  onConfirm?(tag: number, multiple: boolean): void;
  /** The body is a range of `bytes`, to spare making a view of each. It must fit one frame. */
  onDelivery?(bytes: Buffer, bodyStart: number, bodyEnd: number): void;
  /** Called once for all the frames that arrived together. */
  afterRead(): void;
}

/** A connection with one channel, which acknowledges its deliveries in groups. */
export class RawChannel {
  readonly connection: RawConnection;
  readonly #events: ChannelEvents;
  #awaited: { id: number; resolve(): void } | undefined;
  #announcedTag = 0;
  #deliveredTag = 0;
  #acknowledgedTag = 0;

  constructor(url: string, events: ChannelEvents, silenceMs?: number) {
    this.#events = events;
    this.connection = new RawConnection(url, READ_BUFFER_BYTES, (bytes) => this.#parse(bytes), silenceMs);
  }

  async open(): Promise<void> {
    const login = [EMPTY_TABLE, shortText('PLAIN'), sized(Buffer.from('\0guest\0guest')), shortText('en_US')];
    const noHeartbeat = int16(0);
    await this.#call(PROTOCOL_HEADER, Method.start);
    await this.#call(method(0, Method.startOk, ...login), Method.tune);
    this.connection.write(method(0, Method.tuneOk, int16(CHANNEL), int32(MAX_FRAME_BYTES), noHeartbeat));
    await this.#call(method(0, Method.open, shortText('/'), shortText(''), int8(0)), Method.openOk);
    await this.#call(method(CHANNEL, Method.channelOpen, shortText('')), Method.channelOpenOk);
  }

  selectConfirms(): Promise<void> {
    return this.#call(method(CHANNEL, Method.confirmSelect, int8(0)), Method.confirmSelectOk);
  }

  async consume(queues: string[], prefetch: number): Promise<void> {
    await this.#call(method(CHANNEL, Method.qos, int32(0), int16(prefetch), int8(0)), Method.qosOk);
    for (const queue of queues) {
      const fields = [int16(0), shortText(queue), shortText(queue), int8(0), EMPTY_TABLE];
      await this.#call(method(CHANNEL, Method.consume, ...fields), Method.consumeOk);
    }
  }

  close(): Promise<void> {
    this.#acknowledge();
    return this.#call(method(0, Method.close, int16(200), shortText(''), int32(0)), Method.closeOk);
  }

  #call(request: Buffer, replyId: number): Promise<void> {
    const reply = new Promise<void>((resolve) => {
      this.#awaited = { id: replyId, resolve };
    });
    this.connection.write(request);
    return Promise.race([reply, this.connection.failed]);
  }

  #parse(bytes: Buffer): number {
    let position = 0;
    while (position + FRAME_HEADER_BYTES <= bytes.length) {
      const start = position + FRAME_HEADER_BYTES;
      const end = start + bytes.readUInt32BE(position + 3);
      if (end >= bytes.length) break;
      if (bytes[position] === FrameType.method) this.#onMethod(bytes, start);
      else if (bytes[position] === FrameType.body) this.#onBody(bytes, start, end);
      position = end + FRAME_END.length;
    }
    this.#events.afterRead();
    return position;
  }

  #onMethod(bytes: Buffer, start: number): void {
    const id = bytes.readUInt32BE(start);
    const fields = start + 4;
    if (id === Method.deliver) {
      this.#announcedTag = readCounter(bytes, fields + 1 + bytes.readUInt8(fields));
    } else if (id === Method.ack) {
      this.#events.onConfirm?.(readCounter(bytes, fields), (bytes.readUInt8(fields + 8) & 1) === 1);
    } else if (id === this.#awaited?.id) {
      this.#awaited.resolve();
    } else if (id === Method.close || id === Method.channelClose) {
      const reason = bytes.toString('utf8', fields + 3, fields + 3 + bytes.readUInt8(fields + 2));
      throw new Error(`The broker refused with ${bytes.readUInt16BE(fields)}: ${reason}`);
    } else {
      throw new Error(`The broker sent the unexpected method ${id >>> 16}.${id & 0xffff}`);
    }
  }

  #onBody(bytes: Buffer, start: number, end: number): void {
    this.#events.onDelivery?.(bytes, start, end);
    this.#deliveredTag = this.#announcedTag;
    if (this.#deliveredTag - this.#acknowledgedTag >= DELIVERIES_PER_ACK) this.#acknowledge();
  }

  #acknowledge(): void {
    if (this.#deliveredTag === this.#acknowledgedTag) return;
    this.#acknowledgedTag = this.#deliveredTag;
    const ack = Buffer.from(ACK_MULTIPLE);
    ack.writeUIntBE(this.#deliveredTag, ACK_TAG_POSITION + 2, 6);
    this.connection.write(ack);
  }
}
