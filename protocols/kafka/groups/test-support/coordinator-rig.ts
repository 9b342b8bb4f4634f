import { randomUUID } from 'node:crypto';
import { singleNodeOwnership } from '../../../../broker/ownership.ts';
import { DEFAULT_NAMESPACE } from '../../../../broker/topics/topics.ts';
import type { StateChange, StateLog } from '../../../../storage/state/state-log.ts';
import { ManualClock } from '../../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../../storage/test-support/recording-logger.ts';
import type { BrokerView } from '../../../handler.ts';
import { CloseSignal } from '../../connection/close-signal.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { RequestContext } from '../../request-handler.ts';
import { OPEN_ACCESS, TESTER } from '../../test-support/open-access.ts';
import type { TransactionalOffsets, TransactionGate } from '../../transaction-seams.ts';
import { codecFor, readRequestHeader } from '../../wire/codec.ts';
import { Reader } from '../../wire/reader.ts';
import type { Api, Decoded, Encodable } from '../../wire/schema.ts';
import { type RunningGroups, startGroups } from '../index.ts';
import type { GroupLimits } from '../limits.ts';
import type { TopicName, Transport } from './group-client.ts';

const FRAME_SIZE_BYTES = 4;

/** A topic, which doubles as the log of each of its partitions. */
export class FakeTopic implements TopicName {
  readonly id = randomUUID();
  readonly topicId = this.id;
  readonly namespace = DEFAULT_NAMESPACE;
  partitionCount = 1;
  readonly name: string;
  epoch = 0;
  endOffset = 100;
  isBroken = false;
  readonly #epochEnds: number[] = [];

  constructor(name: string) {
    this.name = name;
  }

  /** Ends the epoch, with only the records below `endOffset` left. */
  recover(endOffset: number): void {
    this.#epochEnds[this.epoch++] = endOffset;
    this.endOffset = endOffset;
  }

  clampToEpoch(epoch: number, offset: number): number {
    return Math.min(offset, this.#epochEnds[epoch] ?? this.endOffset);
  }
}

/**
 * The group handlers of one bundle on manual clocks, over a store that can be held up or made to fail. It stands in
 * for the broker where a test needs a fault or a week to pass.
 */
export class CoordinatorRig implements Transport {
  readonly messageClock = new ManualClock();
  readonly livenessClock = new ManualClock();
  readonly logger = recordingLogger();
  readonly records = new Map<string, Buffer>();
  readonly topics = new Set<FakeTopic>();
  ownerId = 1;
  /** Set to have the transaction coordinator refuse every producer. */
  transactionRefusal: ErrorCode | undefined;
  /** Loads and writes wait for this, and fail if it rejects. */
  disk: () => Promise<void> = async () => {};
  readonly #limits: Partial<GroupLimits>;
  readonly #deletionListeners = new Set<(topic: FakeTopic) => void>();
  readonly #broker = this.#brokerView();
  #groups: Promise<RunningGroups>;

  constructor(limits: Partial<GroupLimits> = {}) {
    this.#limits = limits;
    this.#groups = this.#start();
  }

  addTopic(name: string): FakeTopic {
    const topic = new FakeTopic(name);
    this.topics.add(topic);
    return topic;
  }

  deleteTopic(topic: FakeTopic): void {
    this.topics.delete(topic);
    for (const listener of this.#deletionListeners) listener(topic);
  }

  /** Holds the disk up until the returned function is called. */
  stallDisk(): () => void {
    let release = (): void => {};
    const stall = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.disk = () => stall;
    return release;
  }

  /** Nothing here does real I/O, so whatever can happen has happened after one turn of the event loop. */
  settle(): Promise<void> {
    return new Promise((resolve) => setImmediate(resolve));
  }

  /** Moves the message clock on, letting each sweep finish. */
  async pass(durationMs: number, stepMs: number): Promise<void> {
    for (let leftMs = durationMs; leftMs > 0; leftMs -= stepMs) {
      this.messageClock.advance(Math.min(stepMs, leftMs));
      await this.settle();
    }
  }

  async stop(): Promise<void> {
    await (await this.#groups).stop();
  }

  async transactionalOffsets(): Promise<TransactionalOffsets> {
    return (await this.#groups).transactionalOffsets;
  }

  async restart(): Promise<void> {
    await this.stop();
    this.#groups = this.#start();
  }

  async send<A extends Api>(
    api: A,
    version: number,
    request: Encodable<A['request']>,
  ): Promise<Decoded<A['response']>> {
    const handler = (await this.#groups).handlers.find((each) => each.api === api);
    const connection = { logger: this.logger, remote: { host: '127.0.0.1', port: 1 } };
    const onClose = new CloseSignal().listen;
    const context = {
      version,
      clientId: 'tester',
      principal: TESTER,
      broker: this.#broker,
      connection,
      onClose,
    } as unknown as RequestContext;
    const response = await handler?.handle(withDefaults(api, version, request), context);
    return response as Decoded<A['response']>;
  }

  #start(): Promise<RunningGroups> {
    const transactions: TransactionGate = {
      whileOpenFor: async (_producer, _groupId, commit) => this.transactionRefusal ?? commit(() => ErrorCode.None),
    };
    return startGroups(this.#broker, { initialRebalanceDelayMs: 0, transactions, limits: this.#limits });
  }

  #brokerView(): BrokerView {
    const stateLog: StateLog = {
      get: (key) => this.records.get(key),
      entries: () => this.records.entries(),
      write: (changes) => this.disk().then(() => this.#apply(changes)),
      sync: () => this.disk(),
    };
    const topics = {
      get: (name: string) => [...this.topics].find((topic) => topic.name === name),
      list: () => [...this.topics],
      getById: (id: string) => [...this.topics].find((topic) => topic.id === id),
      epoch: async (topic: FakeTopic) => topic.epoch,
      log: async (topic: FakeTopic) => (topic.isBroken ? Promise.reject(new Error('a broken log')) : topic),
      onDeleted: (listener: (topic: FakeTopic) => void) => {
        this.#deletionListeners.add(listener);
        return () => this.#deletionListeners.delete(listener);
      },
    };
    const ownership = { ...singleNodeOwnership('cluster', 1), ownerOf: () => ({ id: this.ownerId }) };
    const { logger, messageClock, livenessClock } = this;
    const view = { logger, messageClock, livenessClock, topics, ownership, access: OPEN_ACCESS };
    return { ...view, stateLog: () => this.disk().then(() => stateLog) } as unknown as BrokerView;
  }

  #apply(changes: readonly StateChange[]): void {
    for (const { key, value } of changes) {
      if (value) this.records.set(key, value);
      else this.records.delete(key);
    }
  }
}

/** The request as it would come off the wire. */
function withDefaults<A extends Api>(api: A, version: number, request: Encodable<A['request']>): Decoded<A['request']> {
  const codec = codecFor(api, version);
  const reader = new Reader(Buffer.concat(codec.encodeRequest(0, null, request)).subarray(FRAME_SIZE_BYTES));
  readRequestHeader(reader);
  return codec.readRequest(reader);
}
