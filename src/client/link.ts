import type { Command } from '../../protocols/native/wire/commands.ts';
import type { Frame } from '../../protocols/native/wire/frames.ts';
import { retryDelayMs } from './backoff.ts';
import { blameOwner, type Cluster } from './cluster.ts';
import type { Connection } from './connection.ts';
import { asClientError, ClientError, type ClientErrorCode } from './errors.ts';

/** Asking again cannot help. A busy name can, since the broker may not yet know that the old connection is dead. */
const FINAL_CODES: ReadonlySet<ClientErrorCode> = new Set([
  'AuthenticationError',
  'AuthorizationError',
  'Closed',
  'InvalidTopicName',
  'NotAllowedError',
  'ProducerFenced',
  'TopicNotFound',
  'TopicTerminatedError',
  'UnsupportedVersionError',
]);

/** A producer's or a consumer's place on one connection. */
export interface Attachment {
  readonly connection: Connection;
  readonly id: bigint;
}

export interface LinkOwner {
  /** Opens the producer or consumer on the broker. */
  open(attachment: Attachment): Promise<void>;
  attached(attachment: Attachment): void;
  receive(frame: Frame, attachment: Attachment): void;
  detached(): void;
  /** An attempt to attach again has failed. */
  failed(error: ClientError, isFinal: boolean): void;
  closeCommand(id: bigint, requestId: bigint): Command;
}

/** Keeps a producer or a consumer of one partition attached to whichever broker serves it. */
export class Link {
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #owner: LinkOwner;
  #current: Attachment | undefined;
  #retry: NodeJS.Timeout | undefined;
  #waiters: { resolve(attachment: Attachment): void; reject(error: ClientError): void }[] = [];
  #failure: ClientError | undefined;

  constructor(cluster: Cluster, topic: string, owner: LinkOwner) {
    this.#cluster = cluster;
    this.#topic = topic;
    this.#owner = owner;
  }

  /** Undefined while it reconnects. */
  get current(): Attachment | undefined {
    return this.#current;
  }

  /** From its success on, the link reconnects by itself. */
  open(): Promise<void> {
    return this.#cluster.whenReady(() => this.#attach());
  }

  async #attach(): Promise<void> {
    if (this.#failure) throw this.#failure;
    const connection = await this.#cluster.ownerOf(this.#topic);
    if (this.#failure) throw this.#failure;
    let isLost = false;
    const id = connection.listen({
      receive: (frame) => this.#owner.receive(frame, attachment),
      lost: () => {
        isLost = true;
        if (this.#current === attachment) this.restart();
      },
    });
    const attachment = { connection, id };
    try {
      await this.#owner.open(attachment).catch(blameOwner);
      if (this.#failure) throw this.#failure;
    } catch (error) {
      void this.#release(attachment);
      throw error;
    }
    this.#current = attachment;
    if (isLost) return this.restart();
    this.#owner.attached(attachment);
    for (const waiter of this.#waiters.splice(0)) waiter.resolve(attachment);
  }

  /** Waits out a reconnection. */
  async whenAttached(): Promise<Attachment> {
    if (this.#failure) throw this.#failure;
    return this.#current ?? new Promise((resolve, reject) => this.#waiters.push({ resolve, reject }));
  }

  restart(): void {
    if (!this.#current) return;
    void this.#release(this.#current);
    this.#current = undefined;
    this.#owner.detached();
    this.#retryAfter(0);
  }

  async close(reason = new ClientError('Closed', 'it was closed')): Promise<void> {
    this.#failure ??= reason;
    clearTimeout(this.#retry);
    for (const waiter of this.#waiters.splice(0)) waiter.reject(reason);
    const attachment = this.#current;
    this.#current = undefined;
    if (attachment) await this.#release(attachment);
  }

  /** A failure means that the connection is gone, which frees the id too. */
  async #release({ connection, id }: Attachment): Promise<void> {
    connection.unlisten(id);
    await connection.request('success', (requestId) => this.#owner.closeCommand(id, requestId)).catch(() => undefined);
  }

  #retryAfter(failureCount: number): void {
    const onFailure = (cause: unknown): void => {
      if (this.#failure) return;
      const error = asClientError(cause);
      const isFinal = FINAL_CODES.has(error.code);
      if (isFinal) void this.close(error);
      else this.#retryAfter(failureCount + 1);
      this.#owner.failed(error, isFinal);
    };
    this.#retry = setTimeout(() => this.#attach().catch(onFailure), retryDelayMs(failureCount));
  }
}
