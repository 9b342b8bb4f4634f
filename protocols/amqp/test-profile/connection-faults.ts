import type { Fault, Interceptor } from '../../interceptor.ts';
import type { Channel } from '../channel/channel.ts';
import type { Command, Publish } from '../channel/command.ts';
import type { Transport } from '../connection/transport.ts';
import { Declined, type Destination } from '../queues/destination.ts';
import { takeRouted } from '../requests/publish.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Method } from '../wire/methods.ts';
import { replyNameOf } from './fault-rules.ts';
import { requestOf } from './requests.ts';

/** What faults can do to a connection. */
export interface Line {
  readonly transport: Pick<Transport, 'gate' | 'output' | 'discardInput'>;
  /** Ends the socket with no closing handshake, once the channels have finished. */
  hangUp(): void;
}

/** A promise only if the request has not finished. */
type Pending = Promise<void> | undefined;

/** Answers as a queue that is full and rejects publishes does. */
const FULL_QUEUE: Destination = {
  accept: ({ publisher, sequence, bytes }) =>
    publisher.onStored(
      { publisher, firstSequence: sequence, count: 1, bytes },
      new Declined('a test asked for a nack'),
    ),
};

/** Shows one connection's requests to the interceptor, and plays the faults that it asks for. */
export class ConnectionFaults {
  readonly #interceptor: Interceptor;
  readonly #line: Line;
  #isCut = false;

  constructor(interceptor: Interceptor, line: Line) {
    this.#interceptor = interceptor;
    this.#line = line;
  }

  onConnectionMethod(method: Method, carryOut: () => Pending): Pending {
    return this.#intercept(undefined, method, carryOut);
  }

  onCommand(channel: Channel | undefined, command: Command, carryOut: () => Pending): Pending {
    const isRequest =
      command.name !== 'task' && command.name !== 'refused publish' && command.name !== 'channel.close-ok';
    return isRequest ? this.#intercept(channel, command, carryOut) : carryOut();
  }

  #intercept(channel: Channel | undefined, command: Method | Publish, carryOut: () => Pending): Pending {
    // It was read already, but a real cut would have lost it.
    if (this.#isCut) return undefined;
    const fault = this.#interceptor(requestOf(channel, command));
    if (!fault) return carryOut();
    if (fault.kind !== 'nack') return this.#play(fault, channel, carryOut);
    if (!channel || command.name !== 'publish') return carryOut();
    takeRouted(channel, command, [FULL_QUEUE]);
    return undefined;
  }

  #play(fault: Exclude<Fault, { kind: 'nack' }>, channel: Channel | undefined, carryOut: () => Pending): Pending {
    const { gate } = this.#line.transport;
    switch (fault.kind) {
      case 'error':
        throw new AmqpError(replyNameOf(fault.code) ?? 'INTERNAL_ERROR', 'a test asked for this fault');
      case 'delay':
        return gate.pause(fault.until).then(carryOut);
      case 'block':
        return gate.pause(fault.until, fault.reason).then(carryOut);
      case 'disconnect':
        return this.#cut(channel);
      case 'drop-reply':
        return this.#cut(channel, carryOut);
    }
  }

  async #cut(channel: Channel | undefined, unanswered?: () => Pending): Promise<void> {
    const { transport } = this.#line;
    this.#isCut = true;
    transport.discardInput();
    // The channel's earlier messages get their confirms, so that a test knows which one lost its own.
    await channel?.publishes.settled();
    transport.output.mute();
    try {
      await unanswered?.();
    } finally {
      this.#line.hangUp();
    }
  }
}
