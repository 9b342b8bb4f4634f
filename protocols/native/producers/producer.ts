import { randomUUID } from 'node:crypto';
import { recordCountOf } from '../../../storage/records/batch.ts';
import type { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import type { Session } from '../connection/session.ts';
import { MAX_NAME_BYTES } from '../limits.ts';
import { batchId, recordId } from '../messages/message-ids.ts';
import { AccessMode, type Command } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import type { MessageIdData } from '../wire/structures.ts';
import { type AdmittedSend, admitSend, NO_ENCRYPTION, obstacleToWriting } from './admission.ts';
import { mayBeOutOfSequence, refusalOfOneMessage } from './client-quirks.ts';
import type { Applicant, Grant, PartitionProducers } from './partition-producers.ts';

/** The id in the receipt for a message that was stored before. */
const REPEAT_ID: MessageIdData = { ledgerId: -1, entryId: -1 };

/** Writes the answer to a SEND. It runs after the answers to earlier ones. */
type Answer = () => void;

function deduplicationAsked({ metadata }: Command<'producer'>): boolean | undefined {
  const value = metadata?.find(({ key }) => key === 'deduplication')?.value;
  if (value === undefined) return undefined;
  if (value === 'true' || value === 'false') return value === 'true';
  throw new Refusal('NotAllowedError', "the producer property 'deduplication' is 'true' or 'false'");
}

function checkRequest({ encrypted, accessMode = AccessMode.shared, producerName = '' }: Command<'producer'>): void {
  if (encrypted) throw new Refusal('NotAllowedError', NO_ENCRYPTION);
  if (accessMode < AccessMode.shared || accessMode > AccessMode.exclusiveWithFencing) {
    throw new Refusal('NotAllowedError', `there is no access mode ${accessMode}`);
  }
  if (Buffer.byteLength(producerName) > MAX_NAME_BYTES) {
    throw new Refusal('NotAllowedError', `a producer's name has at most ${MAX_NAME_BYTES} bytes`);
  }
}

/** One producer, from its PRODUCER until it closes. A client that comes back gets a new one. */
export class Producer implements Applicant {
  readonly name: string;
  readonly isNamedByUser: boolean;
  readonly isDeduplicated: boolean;
  readonly accessMode: number;
  readonly epoch: number;
  readonly topicEpoch: number | undefined;
  readonly #broker: BrokerView;
  readonly #session: Session;
  readonly #request: Command<'producer'>;
  /** Shared by the connection's producers, so that it inflates one payload at a time. */
  readonly #intake: SerialQueue;
  #partition: PartitionProducers | undefined;
  #schemaVersion: Buffer | undefined;
  #grant: Grant | undefined;
  #answers: Promise<void> = Promise.resolve();
  #isClosed = false;
  #hasFailedAppend = false;
  /** The client sends a failed message again, so none may be stored ahead of it. */
  readonly #mayFollow = (): boolean => !this.#hasFailedAppend;

  constructor(
    broker: BrokerView,
    session: Session,
    request: Command<'producer'>,
    intake: SerialQueue,
    deduplicatesByDefault: boolean,
  ) {
    checkRequest(request);
    this.name = request.producerName || `headrace-${randomUUID().replaceAll('-', '').slice(-15)}`;
    this.isNamedByUser = !!request.producerName && (request.userProvidedName ?? true);
    this.isDeduplicated = deduplicationAsked(request) ?? deduplicatesByDefault;
    this.accessMode = request.accessMode ?? AccessMode.shared;
    this.epoch = request.epoch ?? 0;
    this.topicEpoch = request.topicEpoch;
    this.#broker = broker;
    this.#session = session;
    this.#request = request;
    this.#intake = intake;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  applyTo(partition: PartitionProducers, schemaVersion: Buffer): Promise<void> {
    this.#partition = partition;
    this.#schemaVersion = schemaVersion;
    return partition.apply(this);
  }

  admit(grant: Grant): void {
    this.#grant = grant;
    this.#announce({ producerReady: true, lastSequenceId: grant.lastSequenceId, topicEpoch: grant.topicEpoch });
  }

  keepWaiting(): void {
    this.#announce({ producerReady: false });
  }

  evict(cause?: unknown): void {
    if (this.#isClosed) return;
    this.abandon();
    if (!this.#grant) {
      this.#session.refuse(this.#request, cause ?? new Refusal('ServiceNotReady', 'the topic was closed; ask again'));
      return;
    }
    // After the receipts that are due, or the client would send those messages again.
    const { producerId } = this.#request;
    void this.#answers.then(() => this.#session.send({ type: 'closeProducer', producerId, requestId: -1n }));
  }

  /** The client asks for a new producer, and is then told why it cannot have one. */
  review(): void {
    const { rights, client } = this.#session;
    const topic = this.#partition?.topic;
    if (this.#isClosed || !topic || rights.may('write', topic)) return;
    const refusal = rights.refusal('write', topic);
    client.logger.warn({ reason: refusal.message }, 'closing a producer');
    this.evict(refusal);
  }

  /** Stores nothing more, and says nothing. */
  abandon(): void {
    this.#isClosed = true;
    this.#partition?.leave(this);
  }

  /** At the client's wish, once its messages are answered. */
  async close(): Promise<void> {
    await this.#answers;
    // Nobody will come back under a name that the application did not choose.
    if (!this.isNamedByUser && !this.#isClosed) this.#grant?.sequences?.forget(this.name);
    this.abandon();
  }

  send(send: Command<'send'>, content: Buffer, injected?: Refusal): Promise<void> {
    const arrivedAtMs = this.#broker.livenessClock.nowMs();
    const started = this.#intake.run(() => this.#start(send, content, arrivedAtMs, injected));
    this.#answers = this.#answers.then(async () => (await (await started).answer)?.());
    return this.#answers;
  }

  #announce(outcome: Partial<Command<'producerSuccess'>>): void {
    const { requestId } = this.#request;
    // Java's client reads the schema version even if there is none.
    this.#session.send({
      ...outcome,
      type: 'producerSuccess',
      requestId,
      producerName: this.name,
      schemaVersion: this.#schemaVersion,
    });
  }

  /** Resolves once the batch has its place in the log. The answer is wrapped so that the next need not wait for the disk. */
  async #start(
    send: Command<'send'>,
    content: Buffer,
    arrivedAtMs: number,
    injected?: Refusal,
  ): Promise<{ answer?: Answer | Promise<Answer> }> {
    const { alarms, backpressure, messageClock, topics } = this.#broker;
    if (backpressure.isFull) await new Promise<void>((resolve) => backpressure.whenRoom(resolve));
    const grant = this.#grant;
    const place = this.#partition;
    // The client sends these again once it has a new producer.
    if (this.#isClosed) return {};
    try {
      if (injected) throw injected;
      if (!grant || !place) throw new Refusal('NotAllowedError', 'the producer is not ready');
      const topic = topics.getById(place.topic.id);
      if (!topic) throw new Refusal('TopicNotFound', 'the topic was deleted');
      if (obstacleToWriting(this.#broker, place)) {
        // It is the refusal of their next PRODUCER that clients understand. A pause would hold up acknowledgements too.
        this.evict();
        return {};
      }
      const lastSequenceId = grant.sequences?.lastAppended(this.name);
      const to = { topic, origin: place.origin, producerName: this.name, lastSequenceId, nowMs: messageClock.nowMs() };
      const admitted = await admitSend(send, content, to);
      if (this.#isClosed || this.#hasFailedAppend) return {};
      alarms.noteIncoming(admitted.batch.length);
      const answer = this.#store(admitted, grant, arrivedAtMs).then(
        (id) => this.#receipt(send, id),
        (error: unknown) => {
          place.reset();
          return this.#failure(send, error);
        },
      );
      return { answer };
    } catch (error) {
      return { answer: this.#failure(send, error) };
    }
  }

  async #store(admitted: AdmittedSend, { log, sequences }: Grant, arrivedAtMs: number): Promise<MessageIdData> {
    const { batch, metadata, sequenceId } = admitted;
    const isRepeat = sequences && sequenceId >= 0n && sequenceId <= sequences.lastAppended(this.name);
    if (isRepeat && !mayBeOutOfSequence(this.#session.clientVersion, metadata)) {
      // The first copy may still be on its way to the disk.
      await sequences.lastStored(this.name);
      return REPEAT_ID;
    }
    const append = log.append(batch, undefined, false, this.#mayFollow);
    if (admitted.completesSequenceId) sequences?.noteAppend(this.name, sequenceId, append);
    try {
      const { baseOffset } = await append;
      const traffic = this.#broker.operations.trafficOf('native');
      traffic.received(recordCountOf(batch), batch.length);
      traffic.stored(this.#broker.livenessClock.nowMs() - arrivedAtMs);
      return metadata.numMessagesInBatch === undefined ? recordId(baseOffset) : batchId(baseOffset);
    } catch (error) {
      this.#hasFailedAppend = true;
      throw error;
    }
  }

  #receipt({ producerId, sequenceId, highestSequenceId }: Command<'send'>, messageId: MessageIdData): Answer {
    return () => this.#session.send({ type: 'sendReceipt', producerId, sequenceId, highestSequenceId, messageId });
  }

  #failure(send: Command<'send'>, error: unknown): Answer {
    const refusal = refusalOfOneMessage(this.#session.clientVersion, error);
    // The client will send this message again, so no later one may be stored ahead of it.
    if (!refusal) this.evict();
    return () => this.#session.refuse(send, refusal ?? error);
  }
}
