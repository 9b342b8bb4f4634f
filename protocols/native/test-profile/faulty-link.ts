import type { Duplex } from 'node:stream';
import { DEFAULT_NAMESPACE } from '../../../broker/topics/topics.ts';
import { deferred } from '../../../storage/deferred.ts';
import type { Fault, Interceptor } from '../../interceptor.ts';
import type { AnyHandler, InterceptedLink } from '../connection/connection.ts';
import { MAX_CONSUMERS_PER_CONNECTION } from '../consumers/limits.ts';
import { MAX_PRODUCERS_PER_CONNECTION } from '../limits.ts';
import type { TopicResolver } from '../topics/topic-resolver.ts';
import type { Command } from '../wire/commands.ts';
import { ProtocolError, Refusal } from '../wire/errors.ts';
import { FrameOutput } from '../wire/frame-output.ts';
import { parseTopicName } from '../wire/topic-name.ts';
import { errorNameOf, requestTypeOf, whyUnplayable } from './request-types.ts';

const CAUSE = 'a test asked for this fault';
/** Twice what a connection may have, since those that were refused are remembered too. */
const MAX_REMEMBERED = 2 * (MAX_PRODUCERS_PER_CONNECTION + MAX_CONSUMERS_PER_CONNECTION);

interface Named {
  readonly topics: readonly string[];
  readonly group?: string;
}

function isAnswerTo(request: Command, answer: Command): boolean {
  if (request.type === 'connect') return true;
  if (request.type === 'ping') return answer.type === 'pong';
  if (request.type === 'send') {
    return (
      'sequenceId' in answer && answer.producerId === request.producerId && answer.sequenceId === request.sequenceId
    );
  }
  return 'requestId' in request && 'requestId' in answer && answer.requestId === request.requestId;
}

/** One connection's way in and out under the test profile. */
export class FaultyLink extends FrameOutput implements InterceptedLink {
  isHolding = false;
  readonly #interceptor: Interceptor;
  readonly #resolver: TopicResolver;
  readonly #ended = deferred<false>();
  /** What each producer and consumer was opened on. Later commands name only its id. */
  readonly #opened = new Map<string, Named>();
  #unanswered: Command | undefined;

  constructor(socket: Duplex, interceptor: Interceptor, resolver: TopicResolver) {
    super(socket);
    this.#interceptor = interceptor;
    this.#resolver = resolver;
  }

  override send(command: Command, content?: Buffer): void {
    if (!this.#unanswered || !isAnswerTo(this.#unanswered, command)) super.send(command, content);
  }

  serve(handler: AnyHandler, command: Command, content: Buffer): Promise<void> | void {
    const type = requestTypeOf(command.type);
    const fault = this.#interceptor({ protocol: 'native', type, queues: [], ...this.#namedBy(command) });
    if (!fault) return handler(command, content);
    const unplayable = whyUnplayable(type, fault);
    if (unplayable) throw new Error(unplayable);
    if (fault.kind === 'disconnect') throw new ProtocolError(CAUSE);
    if (fault.kind !== 'error') return this.#hold(fault, command, () => handler(command, content));
    const refusal = new Refusal(errorNameOf(fault.code) ?? 'UnknownError', CAUSE);
    // A SEND fails in its producer's order, and as any failure of that kind would.
    if (command.type === 'send') return handler(command, content, refusal);
    throw refusal;
  }

  end(): void {
    this.#ended.resolve(false);
  }

  async #hold(fault: Fault, command: Command, handle: () => Promise<void> | void): Promise<void> {
    this.isHolding = true;
    if (fault.kind === 'delay') {
      try {
        if ((await Promise.race([fault.until, this.#ended.promise])) !== false) await handle();
        return;
      } finally {
        this.isHolding = false;
      }
    }
    this.#unanswered = command;
    // A refusal is a reply too, and is dropped as well.
    await Promise.allSettled([Promise.resolve().then(handle)]);
    throw new ProtocolError(CAUSE);
  }

  #namedBy(command: Command): Named {
    const key =
      'producerId' in command
        ? `p${command.producerId}`
        : 'consumerId' in command
          ? `c${command.consumerId}`
          : undefined;
    if (!('topic' in command)) return (key && this.#opened.get(key)) || { topics: [] };
    const named = {
      topics: this.#topicsIn(command.topic),
      ...(command.type === 'subscribe' && { group: command.subscription }),
    };
    if (key) this.#opened.set(key, named);
    if (this.#opened.size > MAX_REMEMBERED) this.#opened.delete(this.#opened.keys().next().value as string);
    return named;
  }

  /** As the other protocols name it: without a partition, and without the default namespace. */
  #topicsIn(text: string): string[] {
    try {
      const given = parseTopicName(text);
      const { namespace, name } = this.#resolver.locate(given)?.topic ?? given;
      return [namespace === DEFAULT_NAMESPACE ? name : `${namespace}/${name}`];
    } catch (error) {
      if (error instanceof Refusal) return [];
      throw error;
    }
  }
}
