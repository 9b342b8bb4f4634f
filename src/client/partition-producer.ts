import { randomBytes } from 'node:crypto';
import type { Command } from '../../protocols/native/wire/commands.ts';
import type { Frame } from '../../protocols/native/wire/frames.ts';
import { SerialQueue } from '../../storage/serial-queue.ts';
import type { Cluster } from './cluster.ts';
import { errorOf } from './connection.ts';
import { asClientError, ClientError } from './errors.ts';
import { type Attachment, Link } from './link.ts';
import { offsetOf } from './message.ts';
import { type Outgoing, pack } from './outgoing.ts';
import type { PartitionAddress } from './partitions.ts';

export interface ProducerSettings {
  readonly name: string | undefined;
  readonly accessMode: number;
  readonly compression: number;
  readonly chunking: boolean;
  readonly maxBatchMessages: number;
  readonly maxBatchBytes: number;
  readonly lingerMs: number;
  readonly sendTimeoutMs: number;
}

export interface Receipt {
  readonly partition: number;
  /** Undefined if the broker had the message already, as after a reconnection. */
  readonly offset: number | undefined;
}

export interface Waiter {
  resolve(receipt: Receipt): void;
  reject(error: ClientError): void;
}

/** Messages that are stored together, from the first one's `send` until the broker's answer. */
interface Batch {
  readonly sequenceId: bigint;
  readonly deadlineMs: number;
  readonly waiters: Waiter[];
  messages: Outgoing[];
  sizeBytes: number;
  /** Once it is packed: those of its SENDs that are not yet answered. */
  contents?: Buffer[];
}

/** Sends one partition's messages in order, and again after a reconnection. The broker drops the repeats. */
export class PartitionProducer {
  readonly #address: PartitionAddress;
  readonly #settings: ProducerSettings;
  readonly #name: string;
  readonly #link: Link;
  readonly #packing = new SerialQueue();
  /** Oldest first. */
  readonly #batches = new Set<Batch>();
  #filling: Batch | undefined;
  #cancelLinger: (() => void) | undefined;
  #deadline: NodeJS.Timeout | undefined;
  /** The batch of each SEND that this attachment has yet to answer. */
  #sent = new Set<{ readonly batch: Batch }>();
  #nextSequenceId = 0n;
  #epoch = 0;
  #topicEpoch: number | undefined;
  #maxMessageBytes = 0;
  #failure: ClientError | undefined;

  constructor(cluster: Cluster, address: PartitionAddress, settings: ProducerSettings) {
    this.#address = address;
    this.#settings = settings;
    this.#name = settings.name ?? `ts-${randomBytes(9).toString('base64url')}`;
    this.#link = new Link(cluster, address.topic, {
      open: (attachment) => this.#register(attachment),
      attached: () => {
        for (const batch of this.#batches) this.#transmit(batch);
      },
      receive: (frame) => this.#onAnswer(frame),
      detached: () => this.#sent.clear(),
      failed: (error, isFinal) => {
        if (isFinal) this.#failure = error;
        if (isFinal || error.code === 'ProducerBlockedQuotaExceededException') this.#failAll(error);
      },
      closeCommand: (producerId, requestId) => ({ type: 'closeProducer', producerId, requestId }),
    });
  }

  /** The highest that was given out, or that the broker had when the producer opened. */
  get lastSequenceId(): bigint {
    return this.#nextSequenceId - 1n;
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  add(message: Outgoing, waiter: Waiter): void {
    if (this.#failure) {
      waiter.reject(this.#failure);
      return;
    }
    const { maxBatchMessages, sendTimeoutMs } = this.#settings;
    const maxBatchBytes = Math.min(this.#settings.maxBatchBytes, this.#maxMessageBytes / 2);
    const sequenceId = message.metadata.sequenceId ?? this.#nextSequenceId;
    // The broker delays, and drops as a repeat, only a batch as a whole.
    const goesAlone = message.deliverAtMs !== undefined || message.metadata.sequenceId !== undefined;
    if (goesAlone || (this.#filling?.sizeBytes ?? 0) + message.sizeBytes > maxBatchBytes) this.seal();
    if (sequenceId >= this.#nextSequenceId) this.#nextSequenceId = sequenceId + 1n;

    const batch = this.#filling ?? {
      sequenceId,
      deadlineMs: performance.now() + sendTimeoutMs,
      waiters: [],
      messages: [],
      sizeBytes: 0,
    };
    this.#filling = batch;
    this.#batches.add(batch);
    batch.messages.push(message);
    batch.waiters.push(waiter);
    batch.sizeBytes += message.sizeBytes;
    if (sendTimeoutMs > 0) this.#deadline ??= setTimeout(() => this.#checkDeadline(), sendTimeoutMs);
    if (goesAlone || batch.messages.length >= maxBatchMessages) this.seal();
    else this.#cancelLinger ??= this.#linger();
  }

  /** Sends the batch that is filling. */
  seal(): void {
    const batch = this.#filling;
    this.#filling = undefined;
    this.#cancelLinger?.();
    this.#cancelLinger = undefined;
    if (!batch) return;
    const packing = { ...this.#settings, producerName: this.#name, maxMessageBytes: this.#maxMessageBytes };
    void this.#packing.run(async () => {
      try {
        batch.contents = await pack(batch.messages, batch.sequenceId, packing);
        batch.messages = [];
        if (this.#batches.has(batch)) this.#transmit(batch);
      } catch (error) {
        this.#fail(batch, asClientError(error));
      }
    });
  }

  close(): Promise<void> {
    this.#failure ??= new ClientError('Closed', 'the producer is closed');
    this.#failAll(this.#failure);
    return this.#link.close();
  }

  #linger(): () => void {
    const { lingerMs } = this.#settings;
    if (lingerMs === 0) {
      const immediate = setImmediate(() => this.seal());
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(() => this.seal(), lingerMs);
    return () => clearTimeout(timer);
  }

  async #register({ connection, id: producerId }: Attachment): Promise<void> {
    const { lastSequenceId = -1n, topicEpoch } = await connection.request('producerSuccess', (requestId) => ({
      type: 'producer',
      topic: this.#address.topic,
      producerId,
      requestId,
      producerName: this.#name,
      userProvidedName: this.#settings.name !== undefined,
      metadata: [{ key: 'deduplication', value: 'true' }],
      epoch: this.#epoch++,
      accessMode: this.#settings.accessMode,
      topicEpoch: this.#topicEpoch,
    }));
    this.#topicEpoch = topicEpoch;
    this.#maxMessageBytes = connection.maxMessageBytes;
    if (lastSequenceId < this.#nextSequenceId) return;
    // Another producer has used the name meanwhile, and the broker would take ours for repeats of its messages.
    this.#failAll(new ClientError('ProducerBusy', `another producer has used the name '${this.#name}'`));
    this.#nextSequenceId = lastSequenceId + 1n;
  }

  #transmit(batch: Batch): void {
    const attachment = this.#link.current;
    if (!attachment) return;
    const { sequenceId, waiters } = batch;
    const send: Command<'send'> = { type: 'send', producerId: attachment.id, sequenceId, numMessages: waiters.length };
    for (const content of batch.contents ?? []) {
      attachment.connection.send(send, content);
      this.#sent.add({ batch });
    }
  }

  #onAnswer({ command }: Frame): void {
    if (command.type !== 'sendReceipt' && command.type !== 'sendError') return;
    const [oldest] = this.#sent;
    const mustResend = command.type === 'sendError' && errorOf(command).code !== 'NotAllowedError';
    if (mustResend || oldest?.batch.sequenceId !== command.sequenceId) {
      this.#link.restart();
      return;
    }
    this.#sent.delete(oldest);
    const { batch } = oldest;
    batch.contents?.shift();
    if (command.type === 'sendError') this.#fail(batch, errorOf(command));
    else if (batch.contents?.length === 0 && this.#finish(batch)) {
      const { partition } = this.#address;
      const base = command.messageId ? offsetOf(command.messageId) : -1;
      for (const [index, waiter] of batch.waiters.entries())
        waiter.resolve({ partition, offset: base < 0 ? undefined : base + index });
    }
  }

  /** False if it had ended already. */
  #finish(batch: Batch): boolean {
    const wasPending = this.#batches.delete(batch);
    if (this.#batches.size === 0) {
      clearTimeout(this.#deadline);
      this.#deadline = undefined;
    }
    return wasPending;
  }

  #fail(batch: Batch, error: ClientError): void {
    if (this.#finish(batch)) for (const waiter of batch.waiters) waiter.reject(error);
  }

  #failAll(error: ClientError): void {
    this.seal();
    for (const batch of [...this.#batches]) this.#fail(batch, error);
  }

  /** The later ones fail too, so that the application can send them again in order. */
  #checkDeadline(): void {
    const [oldest] = this.#batches;
    const remainingMs = (oldest?.deadlineMs ?? 0) - performance.now();
    this.#deadline = remainingMs > 0 ? setTimeout(() => this.#checkDeadline(), remainingMs) : undefined;
    if (remainingMs > 0) return;
    const { sendTimeoutMs } = this.#settings;
    this.#failAll(
      new ClientError('Timeout', `no receipt came within ${sendTimeoutMs} ms; the message may yet be stored`),
    );
    // A connection that takes nothing in would otherwise buffer all that is sent from now on.
    this.#link.restart();
  }
}
