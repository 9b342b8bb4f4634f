import { Traffic } from '../../../../broker/operations/traffic.ts';
import { singleNodeOwnership } from '../../../../broker/ownership.ts';
import { TopicRegistry } from '../../../../broker/topics/topic-registry.ts';
import { baseOffsetOf, producerIdOf } from '../../../../storage/records/batch.ts';
import { isMarker } from '../../../../storage/records/marker.ts';
import { readRecords } from '../../../../storage/records/record-reader.ts';
import { ManualClock } from '../../../../storage/test-support/manual-clock.ts';
import { StorageRig } from '../../../../storage/test-support/storage-rig.ts';
import { startGroups } from '../../groups/index.ts';
import { OffsetFetch } from '../../groups/requests/offset-fetch.ts';
import { ProducerIds } from '../../produce/producer-ids.ts';
import { initProducerIdHandler } from '../../requests/init-producer-id.ts';
import { produceHandler } from '../../requests/produce.ts';
import { OPEN_ACCESS, TESTER } from '../../test-support/open-access.ts';
import { codecFor, FRAME_SIZE_BYTES, readRequestHeader } from '../../wire/codec.ts';
import { Reader } from '../../wire/reader.ts';
import { TransactionCoordinator } from '../coordinator.ts';
import { transactionHandlers } from '../index.ts';

/** Both coordinators and Produce over real storage, with a manual clock, that a test can kill, fail and hold up. */
export class TransactionsRig {
  store;
  topics;
  transactions;
  #broker;
  #handlers;

  static async start(durability = 'os') {
    const rig = new TransactionsRig();
    rig.store = new StorageRig({ durability });
    rig.store.clock = new ManualClock(Date.now());
    await rig.#start(() => rig.store.open(), 0);
    return rig;
  }

  /** `kill -9`, or with `cutPower` also the loss of all that was not synced. */
  crash({ cutPower = false, downMs = 0 } = {}) {
    this.store.before = () => undefined;
    return this.#start(() => (cutPower ? this.store.cutPower() : this.store.open()), downMs);
  }

  async pass(durationMs) {
    this.store.clock.advance(durationMs);
    await this.store.settle();
  }

  async send(api, version, request) {
    const codec = codecFor(api, version);
    const reader = new Reader(Buffer.concat(codec.encodeRequest(0, null, request)).subarray(FRAME_SIZE_BYTES));
    readRequestHeader(reader);
    const connection = { logger: this.store.logger };
    const context = {
      version,
      clientId: 'tester',
      principal: TESTER,
      broker: this.#broker,
      connection,
      startNext: () => undefined,
      isStopping: () => false,
    };
    return this.#handlers.find((handler) => handler.api === api).handle(codec.readRequest(reader), context);
  }

  /** What `read_committed` would get, and whether a transaction holds it back. */
  async read(topic, partition = 0) {
    const log = await this.topics.log(topic, partition);
    const aborted = await log.abortedBetween(0, log.endOffset);
    const isAborted = (batch, offset) =>
      aborted.some((it) => it.producerId === producerIdOf(batch) && it.firstOffset <= offset && offset < it.lastOffset);
    const batches = [];
    while (batches.length < log.stableOffset) batches.push((await log.read(batches.length, 1))[0]);
    const visible = batches.filter((batch) => !isMarker(batch) && !isAborted(batch, baseOffsetOf(batch)));
    const values = visible.map((batch) => String(readRecords(batch)[0].value));
    return { values, isOpen: log.stableOffset < log.endOffset };
  }

  /** The group's stable offset in partition 0, or the error code in its place. */
  async offset(groupId, { name }) {
    const request = { groupId, topics: [{ name, partitionIndexes: [0] }], requireStable: true };
    const [{ errorCode, committedOffset }] = (await this.send(OffsetFetch, 7, request)).topics[0].partitions;
    return errorCode === 0 ? committedOffset : { errorCode };
  }

  /** Each life has its own clock, so that a dead one's timers stay dead. */
  async #start(openStorage, downMs) {
    const clock = new ManualClock(this.store.clock.nowMs() + downMs);
    this.store.clock = clock;
    const storage = await openStorage();
    this.topics = await TopicRegistry.open(storage, { partitionCount: 2, config: new Map() });
    this.#broker = {
      logger: this.store.logger,
      messageClock: clock,
      livenessClock: clock,
      topics: this.topics,
      access: OPEN_ACCESS,
      subscriptions: { isOverLimit: () => false },
      alarms: { raised: new Set(), noteIncoming: () => undefined },
      operations: { trafficOf: () => new Traffic() },
      ownership: singleNodeOwnership('cluster', 2),
      stateLog: (name, bundle) => storage.stateLog(name, bundle),
    };
    const transactions = new TransactionCoordinator(this.#broker);
    const groups = await startGroups(this.#broker, { initialRebalanceDelayMs: 0, transactions });
    transactions.start(groups.transactionalOffsets);
    this.transactions = transactions;
    this.#handlers = [
      produceHandler(transactions),
      initProducerIdHandler(new ProducerIds(storage.metadata), transactions),
      ...transactionHandlers(transactions),
      ...groups.handlers,
    ];
    await this.pass(0);
  }
}
