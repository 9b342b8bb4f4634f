import type { Socket } from 'node:net';
import { Packr } from 'msgpackr';
import { StorageError, type StorageErrorCode } from '../../../storage/errors.ts';
import { Frames } from '../../../storage/frames.ts';
import { TopicError, type TopicErrorCode } from '../../topics/topics.ts';
import { readExactly } from './handshake.ts';

/** Room for the largest AMQP message. */
export const MAX_MESSAGE_BYTES = 160 * 1024 * 1024;
const LENGTH_BYTES = 4;

export type BundleEpoch = readonly [bundle: number, epoch: number];

export interface Call {
  readonly id: number;
  readonly method: string;
  readonly request: unknown;
  /** The ownership that the receiver must have. */
  readonly to?: BundleEpoch | undefined;
  /** The ownership on whose behalf the sender calls. */
  readonly from?: BundleEpoch | undefined;
}

export interface Failure {
  readonly name: string;
  readonly code?: string;
  readonly message: string;
}

export interface Answer {
  readonly id: number;
  readonly reply?: unknown;
  readonly failure?: Failure;
}

/** Plain MessagePack. Buffers are copied out, so that a receiver may keep or change one without holding the rest. */
const packr = new Packr({ useRecords: false, mapsAsObjects: true, copyBuffers: true });

/** Messages written in one turn leave in one write. */
export function send(socket: Socket, message: Call | Answer): void {
  const body = packr.pack(message);
  if (body.length > MAX_MESSAGE_BYTES) throw tooLarge(body.length);
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  if (socket.writableCorked === 0) {
    socket.cork();
    process.nextTick(() => socket.uncork());
  }
  socket.write(length);
  socket.write(body);
}

/** Reads one message and nothing beyond it. */
export async function receive<Message extends Call | Answer>(socket: Socket): Promise<Message> {
  const length = lengthIn(await readExactly(socket, LENGTH_BYTES));
  return packr.unpack(await readExactly(socket, length)) as Message;
}

/** Reads messages until the socket closes. One that cannot be read destroys it. */
export function receiveAll<Message extends Call | Answer>(socket: Socket, onMessage: (message: Message) => void): void {
  const frames = new Frames(MAX_MESSAGE_BYTES);
  socket.on('data', (chunk: Buffer) => {
    try {
      for (const frame of frames.push(chunk)) onMessage(packr.unpack(frame) as Message);
    } catch (error) {
      socket.destroy(error as Error);
    }
  });
  socket.resume();
}

function lengthIn(bytes: Buffer): number {
  const length = bytes.readUInt32BE(0);
  if (length === 0 || length > MAX_MESSAGE_BYTES) throw tooLarge(length);
  return length;
}

function tooLarge(length: number): RangeError {
  return new RangeError(`a message between brokers has from 1 to ${MAX_MESSAGE_BYTES} bytes, not ${length}`);
}

export function isExpected(error: unknown): error is StorageError | TopicError {
  return error instanceof StorageError || error instanceof TopicError;
}

export function failureOf(error: unknown): Failure {
  if (isExpected(error)) return { name: error.name, code: error.code, message: error.message };
  return { name: 'Error', message: error instanceof Error ? error.message : String(error) };
}

export function errorOf({ name, code, message }: Failure, brokerId: number): Error {
  if (name === 'StorageError') return new StorageError(code as StorageErrorCode, message);
  if (name === 'TopicError') return new TopicError(code as TopicErrorCode, message);
  return new Error(`broker ${brokerId} failed: ${message}`);
}
