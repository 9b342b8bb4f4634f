import { unescape as percentDecoded } from 'node:querystring';
import { type Channel, type ChannelModel, connect } from 'amqplib';
import { CommandFailure, ExitCode } from '../../cli/command-line.ts';
import type { RabbitLogin } from '../rabbit-login.ts';
import { keepRawContent } from './raw-deliveries.ts';

const CONNECT_TIMEOUT_MS = 10_000;
/** The source gives back what a drain that has vanished held, after two of these. */
const HEARTBEAT_SECONDS = 15;
const NOT_FOUND = 404;
const LOCKED = 405;
const PRECONDITION_FAILED = 406;
const ACCESS_REFUSED = 403;

export interface SourceCount {
  readonly ready: number;
  readonly consumers: number;
}

/** Undefined where the source does not say. */
export interface SourceFlags {
  readonly durable?: boolean;
  readonly autoDelete?: boolean;
}

const replyCodeOf = (error: unknown): unknown => (error as { code?: unknown }).code;

/** One virtual host of the broker that is being left. */
export class Source {
  readonly vhost: string;
  /** With no login in it. */
  readonly name: string;
  readonly #connection: ChannelModel;
  #failure: CommandFailure | undefined;
  #spare: Channel | undefined;

  private constructor(connection: ChannelModel, name: string, vhost: string) {
    this.#connection = connection;
    this.name = name;
    this.vhost = vhost;
    const onEnd = (error?: Error): void => {
      const reason = error?.message ?? 'it was closed';
      this.#failure ??= new CommandFailure(`lost the connection to ${name}: ${reason}`, ExitCode.unreachable);
    };
    connection.on('error', onEnd).on('close', onEnd);
    keepRawContent(connection);
  }

  static async connect(url: URL, { username, password, tls }: RabbitLogin): Promise<Source> {
    const vhost = percentDecoded(url.pathname.slice(1)) || '/';
    const name = `${url.protocol}//${url.host}/${encodeURIComponent(vhost)}`;
    const address = {
      protocol: url.protocol.slice(0, -1),
      hostname: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port) || undefined,
      vhost: encodeURIComponent(vhost),
      username,
      password,
      heartbeat: HEARTBEAT_SECONDS,
    };
    const clientProperties = { connection_name: 'headrace migrate drain' };
    try {
      const options = { ...tls, clientProperties, noDelay: true, timeout: CONNECT_TIMEOUT_MS };
      return new Source(await connect(address, options), name, vhost);
    } catch (cause) {
      const { message, code } = cause as NodeJS.ErrnoException;
      const isLogin = /ACCESS.REFUSED/.test(message);
      const isHost = /ConnectionOpenOk|NOT.ALLOWED/.test(message);
      const reason = isHost ? `there is no such virtual host, or ${username} may not use it` : message || code;
      const exitCode = isLogin || isHost ? ExitCode.refused : ExitCode.unreachable;
      throw new CommandFailure(`cannot connect to ${name}: ${reason}`, exitCode);
    }
  }

  /** Set once the connection has ended, which explains every other failure. */
  get failure(): CommandFailure | undefined {
    return this.#failure;
  }

  async openChannel(): Promise<Channel> {
    const channel = await this.#connection.createChannel();
    // The call that it refuses fails too.
    return channel.on('error', () => undefined);
  }

  async count(queue: string): Promise<SourceCount | 'missing' | 'exclusive'> {
    try {
      const { messageCount, consumerCount } = await this.#ask((channel) => channel.checkQueue(queue));
      return { ready: messageCount, consumers: consumerCount };
    } catch (error) {
      if (replyCodeOf(error) === LOCKED) return 'exclusive';
      // RabbitMQ gives the same code for a queue whose node is down.
      if (replyCodeOf(error) === NOT_FOUND && /no queue/.test((error as Error).message)) return 'missing';
      throw error;
    }
  }

  /**
   * For a queue that exists. AMQP has no way to ask, but a declaration that differs is refused with the first difference,
   * and the flags are compared before the arguments.
   */
  async flagsOf(queue: string): Promise<SourceFlags> {
    for (const durable of [true, false]) {
      try {
        await this.#ask((channel) => channel.assertQueue(queue, { durable }));
        return { durable, autoDelete: false };
      } catch (error) {
        if (replyCodeOf(error) === ACCESS_REFUSED) return {};
        if (replyCodeOf(error) !== PRECONDITION_FAILED) throw error;
        const difference = /inequivalent arg '([^']+)'/.exec((error as Error).message)?.[1];
        if (difference === undefined) return {};
        if (difference !== 'durable') return { durable, autoDelete: difference === 'auto_delete' };
      }
    }
    return {};
  }

  async close(): Promise<void> {
    if (!this.#failure) await this.#connection.close().catch(() => undefined);
  }

  /** A refusal closes the channel. */
  async #ask<Answer>(question: (channel: Channel) => Promise<Answer>): Promise<Answer> {
    const channel = this.#spare ?? (await this.openChannel());
    this.#spare = undefined;
    const answer = await question(channel);
    this.#spare = channel;
    return answer;
  }
}
