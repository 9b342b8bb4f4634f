import type { Duplex } from 'node:stream';
import type { Command } from './commands.ts';
import { encodeCommand } from './frames.ts';

/** Writes frames to a socket, in one system call for each turn of the event loop. */
export class FrameOutput {
  readonly #socket: Duplex;
  #isCorked = false;

  constructor(socket: Duplex) {
    this.#socket = socket;
  }

  send(command: Command, content?: Buffer): void {
    const socket = this.#socket;
    if (!socket.writable) return;
    const head = encodeCommand(command, content?.length);
    if (!this.#isCorked) {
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
