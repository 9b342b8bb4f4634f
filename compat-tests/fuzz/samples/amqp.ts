import type { FieldTable, FieldValue } from '../../../protocols/amqp/wire/field-value.ts';
import {
  BASIC_CLASS,
  BODY_FRAME,
  CONTENT_HEAD_BYTES,
  FRAME_END,
  FRAME_HEAD_BYTES,
  HEADER_FRAME,
  METHOD_FRAME,
} from '../../../protocols/amqp/wire/frames.ts';
import { encodeMethod } from '../../../protocols/amqp/wire/method-codec.ts';
import { type FieldTypes, METHODS, type MethodName } from '../../../protocols/amqp/wire/methods.ts';
import { encodeProperties, type Properties } from '../../../protocols/amqp/wire/properties.ts';
import type { Dice } from '../dice.ts';
import { mutateBytes, sized } from '../mutate.ts';
import { sampleBytes } from './batches.ts';

export const METHOD_NAMES = Object.keys(METHODS) as MethodName[];
/** Few, so that one method finds the queues and exchanges that another has made. */
const NAMES = ['a', 'b', 'c'];
const KEYS = [
  'k',
  'é',
  '',
  'CC',
  'x-expires',
  'x-stream-offset',
  'x-delivery-count',
  'x-delivery-limit',
  'x-consumer-timeout',
  'x-death',
  'x-delay',
  'x-match',
  'x-priority',
  'x-message-ttl',
  'x-max-length',
];
const TYPES = [...'tbBsuIifdlTDSxVAF'] as FieldValue['type'][];

function sampleField(dice: Dice, depth: number): FieldValue {
  const type = dice.pick(depth < 4 ? TYPES : TYPES.slice(0, -2));
  switch (type) {
    case 't':
      return { type, value: dice.chance(50) };
    case 'l':
    case 'T':
      return { type, value: BigInt(dice.below(2 ** 32)) };
    case 'D':
      return { type, value: { scale: dice.below(5), digits: dice.below(1000) } };
    case 'S':
    case 'x':
      return { type, value: dice.chance(50) ? Buffer.from(dice.pick(NAMES)) : dice.bytes(dice.below(8)) };
    case 'V':
      return { type, value: null };
    case 'A':
      return { type, value: dice.list(0, 3, () => sampleField(dice, depth + 1)) };
    case 'F':
      return { type, value: sampleTable(dice, depth + 1) };
    default:
      return { type, value: dice.below(100) };
  }
}

export function sampleTable(dice: Dice, depth = 1): FieldTable {
  return new Map(dice.list(0, 5, () => [dice.pick(KEYS), sampleField(dice, depth)]));
}

export function sampleProperties(dice: Dice): Buffer {
  const all: Properties = {
    contentType: 'text/plain',
    contentEncoding: 'utf8',
    headers: sampleTable(dice),
    deliveryMode: dice.pick([1, 2]),
    priority: dice.below(10),
    correlationId: 'é',
    replyTo: dice.pick(NAMES),
    expiration: '1000',
    messageId: 'id',
    timestamp: 1_700_000_000n,
    type: '',
    userId: 'guest',
    appId: 'fuzz',
    clusterId: 'c',
  };
  return encodeProperties(Object.fromEntries(Object.entries(all).filter(() => dice.chance(60))));
}

function sampleArgument(name: string, type: keyof FieldTypes, dice: Dice): unknown {
  if (name === 'type') return dice.pick(['direct', 'fanout', 'topic', 'headers', 'x-consistent-hash']);
  if (type === 'bit') return dice.chance(name === 'durable' ? 80 : 15);
  if (type === 'shortstr') return dice.pick(NAMES);
  if (type === 'longstr') return sampleBytes(dice);
  return type === 'table' ? sampleTable(dice) : dice.below(2);
}

export function frame(type: number, channel: number, payload: Buffer): Buffer {
  return Buffer.concat([Buffer.of(type, 0, channel), sized(payload), Buffer.of(FRAME_END)]);
}

export function methodFrame(name: MethodName, fields: object, channel = name.startsWith('connection') ? 0 : 1): Buffer {
  return frame(METHOD_FRAME, channel, encodeMethod(name, fields as never));
}

/** The frames of one method, with content if it is a publish. Fields that are not `given` are left to the dice. */
export function sampleCommand(name: MethodName, dice: Dice, given: object = {}): Buffer {
  const declared = Object.entries<keyof FieldTypes>(METHODS[name][2]);
  const fields = Object.fromEntries(declared.map(([field, type]) => [field, sampleArgument(field, type, dice)]));
  const method = methodFrame(name, { ...fields, ...given });
  if (name !== 'basic.publish') return method;
  const parts = dice.list(0, 2, () => dice.bytes(1 + dice.below(20)));
  const head = Buffer.alloc(CONTENT_HEAD_BYTES);
  head.writeUInt16BE(BASIC_CLASS);
  head.writeUInt32BE(Buffer.concat(parts).length, CONTENT_HEAD_BYTES - 4);
  const header = frame(HEADER_FRAME, 1, Buffer.concat([head, sampleProperties(dice)]));
  return Buffer.concat([method, header, ...parts.map((part) => frame(BODY_FRAME, 1, part))]);
}

function framesOf(stream: Buffer): Buffer[] {
  const frames: Buffer[] = [];
  for (let start = 0; start < stream.length; start += (frames.at(-1) as Buffer).length) {
    frames.push(stream.subarray(start, start + FRAME_HEAD_BYTES + stream.readUInt32BE(start + 3) + 1));
  }
  return frames;
}

/** Mostly changes one frame's payload and mends its size. Otherwise it changes the frames' order, or any byte. */
export function mutateFrames(stream: Buffer, dice: Dice): Buffer {
  if (dice.chance(10)) return mutateBytes(stream, dice);
  const frames = framesOf(stream);
  const index = dice.below(frames.length);
  const chosen = frames[index] as Buffer;
  if (dice.chance(10)) frames.splice(index, dice.below(2), dice.pick(frames));
  else frames[index] = frame(chosen[0] ?? 0, chosen[2] ?? 0, mutateBytes(chosen.subarray(FRAME_HEAD_BYTES, -1), dice));
  return Buffer.concat(frames);
}
