import type { Duplex } from 'node:stream';
import type { Command } from './commands.ts';
import { encodeCommand } from './frames.ts';

/** What a frame's buffer and its place in the socket's queue take, beside its bytes. */
const FRAME_OVERHEAD_BYTES = 256;
/** A pong. */
const SMALLEST_FRAME_BYTES = 13;

/** Writes frames to a socket, in one system call for each turn of the event loop. */
export class FrameOutput {
  readonly #socket: Duplex;
  #isCorked = false;
  #framesSinceEmpty = 0;

  constructor(socket: Duplex) {
    this.#socket = socket;
  }

  /** At least the memory that unsent frames take, which for tiny ones is far more than their bytes. */
  get heldBytes(): number {
    const { writableLength } = this.#socket;
    const frames = Math.min(this.#framesSinceEmpty, writableLength / SMALLEST_FRAME_BYTES);
    return writableLength + frames * FRAME_OVERHEAD_BYTES;
  }

  send(command: Command, content?: Buffer): void {
    const socket = this.#socket;
    if (!socket.writable) return;
    const head = encodeCommand(command, content?.length);
    this.#framesSinceEmpty++;
    if (!this.#isCorked) {
      if (socket.writableLength === 0) this.#framesSinceEmpty = 1;
      this.#isCorked = true;
      socket.cork();
      setImmediate(this.#flush);
    }
    socket.write(head);
    if (content) socket.write(content);
  }

  readonly #flush = (): void => {
    this.#isCorked = false;
    this.#socket.uncork();
  };
}
