import { logRefusal } from '../connection/log-refusal.ts';
import type { Session } from '../connection/session.ts';
import { handleCommand } from '../requests/handlers.ts';
import type { ConnectionFaults } from '../test-profile/connection-faults.ts';
import { AmqpError, asAmqpError, type MethodId, NO_METHOD } from '../wire/errors.ts';
import type { MessageFrames } from '../wire/message-frames.ts';
import { Channel } from './channel.ts';
import { type Command, heldBytes, methodIdOf } from './command.ts';
import { CommandAssembler } from './command-assembler.ts';

interface WaitingCommand {
  readonly command: Command;
  readonly bytes: number;
}

/**
 * One channel number: opens and closes its channel, and runs its commands in order. Most finish at once and cost no
 * promise. While one waits for the store the later ones wait here, and other channels go on.
 */
export class ChannelSlot {
  readonly #number: number;
  readonly #session: Session;
  readonly #onVacant: () => void;
  readonly #assembler: CommandAssembler;
  #channel: Channel | undefined;
  /** After an error, everything but the closing handshake is ignored. */
  #hasFailed = false;
  #waiting: WaitingCommand[] = [];
  /** Set while commands wait. Never rejects. */
  #running: Promise<void> | undefined;

  constructor(number: number, session: Session, onVacant: () => void) {
    this.#number = number;
    this.#session = session;
    this.#onVacant = onVacant;
    this.#assembler = new CommandAssembler(session.gate, session.server.maxBodyBytes);
  }

  get channel(): Channel | undefined {
    return this.#channel;
  }

  onFrame(type: number, buffer: Buffer, start: number, end: number): void {
    const command = this.#assembler.onFrame(type, buffer, start, end);
    if (!command) return;
    this.#session.server.history.wake();
    this.#submit(command, end - start);
  }

  onMessage(frames: MessageFrames): boolean {
    const publish = this.#assembler.onMessage(frames);
    if (!publish) return false;
    this.#session.server.history.wake();
    this.#submit(publish, publish.bodyBytes);
    return true;
  }

  #submit(command: Command, frameBytes: number): void {
    if (this.#running) {
      const bytes = heldBytes(command, frameBytes);
      this.#session.gate.hold(bytes);
      this.#waiting.push({ command, bytes });
      return;
    }
    const pending = this.#run(command);
    if (pending) this.#running = this.#runWaiting(pending);
    else this.#checkVacant();
  }

  /** For a connection that is closing, and so hands over no more frames. Never rejects. */
  async close(): Promise<void> {
    this.#assembler.abandon();
    await this.#running;
    await this.#release();
  }

  async #runWaiting(first: Promise<void>): Promise<void> {
    await first;
    while (this.#waiting.length > 0) {
      const waiting = this.#waiting;
      this.#waiting = [];
      for (const { command, bytes } of waiting) {
        const pending = this.#run(command);
        if (pending) await pending;
        this.#session.gate.release(bytes);
        // Pausing the socket does not hold back these commands, which routing may multiply by thousands.
        if (this.#channel?.publishes.isFull) await this.#channel.publishes.settled();
      }
    }
    this.#running = undefined;
    this.#checkVacant();
  }

  #checkVacant(): void {
    if (!this.#channel && !this.#hasFailed && !this.#assembler.isInMessage) this.#onVacant();
  }

  /** Returns a promise, which never rejects, only if the command has not finished. */
  #run(command: Command): Promise<void> | undefined {
    try {
      const { faults } = this.#session;
      const pending = faults && !this.#hasFailed ? this.#dispatchUnder(faults, command) : this.#dispatch(command);
      return pending?.catch((error) => this.#fail(asAmqpError(error), methodIdOf(command)));
    } catch (error) {
      return this.#fail(asAmqpError(error), methodIdOf(command));
    }
  }

  /** Apart from `#run`, where the closure would cost every command an allocation. */
  #dispatchUnder(faults: ConnectionFaults, command: Command): Promise<void> | undefined {
    return faults.onCommand(this.#channel, command, () => this.#dispatch(command));
  }

  #dispatch(command: Command): Promise<void> | undefined {
    if (command.name === 'channel.close') return this.#answerClose();
    if (command.name === 'channel.close-ok') {
      // It may also come after both sides closed at once, when there is nothing left to do.
      this.#hasFailed = false;
    } else if (this.#hasFailed) {
      return undefined;
    } else if (command.name === 'task') {
      command.run();
    } else if (command.name === 'channel.open') {
      this.#open();
    } else {
      if (!this.#channel) throw new AmqpError('CHANNEL_ERROR', "expected 'channel.open'");
      return handleCommand(this.#channel, command) ?? undefined;
    }
    return undefined;
  }

  #open(): void {
    if (this.#channel) throw new AmqpError('CHANNEL_ERROR', "second 'channel.open' seen");
    this.#session.server.virtualHosts.churn.channelsOpened++;
    const channel: Channel = new Channel(this.#number, this.#session, (work, method = NO_METHOD) => {
      const run = (): void => {
        if (this.#channel === channel) work();
      };
      if (!this.#session.isClosing) this.#submit({ name: 'task', run, ...method }, 0);
    });
    this.#channel = channel;
    channel.send('channel.open-ok', { reserved: Buffer.alloc(0) });
  }

  async #answerClose(): Promise<void> {
    if (!(await this.#release())) return;
    this.#hasFailed = false;
    this.#session.output.send(this.#number, 'channel.close-ok', {});
  }

  async #fail(error: AmqpError, method: MethodId): Promise<void> {
    this.#hasFailed = true;
    if (!error.endsOnlyChannel) {
      this.#session.fail(error, method);
      return;
    }
    const fields = { channel: this.#number, classId: method.classId, methodId: method.methodId };
    logRefusal(this.#session.logger, error, fields, 'closing a channel');
    await this.#release();
    this.#session.output.send(this.#number, 'channel.close', error.closeFields(method));
  }

  /** Returns whether all that the channel did is stored. If it is not, the connection has been failed. */
  async #release(): Promise<boolean> {
    const channel = this.#channel;
    this.#channel = undefined;
    if (channel) this.#session.server.virtualHosts.churn.channelsClosed++;
    try {
      await channel?.release();
      return !channel?.publishes.hasLostMessages;
    } catch (error) {
      this.#session.fail(asAmqpError(error), NO_METHOD);
      return false;
    }
  }
}
