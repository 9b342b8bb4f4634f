import { singleNodeDefinitions } from '../../../broker/definitions.ts';
import { singleNodeOwnership } from '../../../broker/ownership.ts';
import { LocalPeers } from '../../../broker/peers.ts';
import { PrivateQueueRegistry } from '../../../broker/queues/private-queue-registry.ts';
import { openSubscriptions } from '../../../broker/topics/test-support/subscriptions-rig.ts';
import { TopicRegistry } from '../../../broker/topics/topic-registry.ts';
import { UserStore } from '../../../broker/users/user-store.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { StorageRig } from '../../../storage/test-support/storage-rig.ts';
import { sendRecord } from '../queues/destination.ts';
import { toRecord } from '../queues/stored-message.ts';
import { VirtualHosts } from '../topology/virtual-hosts.ts';
import { textField } from '../wire/field-value.ts';
import { encodeProperties, readHeaders } from '../wire/properties.ts';

const NO_ADDRESS = Buffer.alloc(2);

export const deadLetteringTo = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });

/** One virtual host with no sockets, over storage that a test can restart, kill and cut the power of. */
export class QueueRig {
  store;
  /** The time of day. It is new with each life, so that the timers of a dead broker never fire. */
  clock = new ManualClock();
  host;
  topics;
  subscriptions;
  hosts;
  #registry;

  constructor(storageOptions = {}) {
    this.store = new StorageRig(storageOptions);
  }

  /** Whatever ran before is dead from here, as after `kill -9`. */
  async start(opening = this.store.open()) {
    const storage = await opening;
    const { clock: livenessClock, logger } = this.store;
    const ownership = singleNodeOwnership('cluster', 1);
    this.clock = new ManualClock(this.clock.nowMs());
    this.#registry = new PrivateQueueRegistry(storage, ownership, livenessClock, logger);
    this.topics = await TopicRegistry.open(storage, { partitionCount: 2, config: new Map() });
    this.subscriptions = await openSubscriptions({ storage, logger }, this.topics, { ownership });
    const broker = {
      logger,
      ownership,
      livenessClock,
      messageClock: this.clock,
      queues: this.#registry,
      metadata: storage.metadata,
      topics: this.topics,
      subscriptions: this.subscriptions,
      users: await UserStore.open(storage.metadata),
      peers: new LocalPeers(),
      definitions: singleNodeDefinitions,
      backpressure: { isFull: false },
      stateLog: (name, bundle) => storage.stateLog(name, bundle),
    };
    this.hosts = await VirtualHosts.open(broker, []);
    this.host = this.hosts.get('/');
    return this;
  }

  async restart() {
    await this.hosts.stop();
    await this.subscriptions.close();
    await this.#registry.close();
    await this.start(this.store.restart());
  }

  cutPower() {
    return this.start(this.store.cutPower());
  }

  async settle() {
    for (let round = 0; round < 5; round++) await this.store.settle();
  }

  async advance(ms) {
    this.clock.advance(ms);
    await this.settle();
  }

  async declare(name, args = {}, durable = true) {
    const fieldOf = (value) => (typeof value === 'string' ? textField(value) : { type: 'l', value: BigInt(value) });
    const table = new Map(Object.entries(args).map(([key, value]) => [key, fieldOf(value)]));
    return (await this.host.declareQueue({ name, durable, autoDelete: false, arguments: table })).queue;
  }

  open(name) {
    return this.host.queue(name).openCaughtUp();
  }

  /** Resolves to each message's failure, once those without one are on disk. */
  publish(name, bodies, properties = {}) {
    const encoded = encodeProperties({ deliveryMode: 2, ...properties });
    const records = bodies.map((body) => toRecord(NO_ADDRESS, encoded, Buffer.from(body), this.clock.nowMs()));
    return Promise.all(records.flatMap((record) => sendRecord([this.host.queue(name)], record, true)));
  }

  /** Takes every ready message, and leaves them unacknowledged. */
  async takeAll(name) {
    const contents = await this.open(name);
    const taken = [];
    for (let next = await contents.take(); next; next = await contents.take()) {
      taken.push({ ...next, body: `${next.content.body}`, headers: readHeaders(next.content.properties) });
    }
    return taken;
  }

  async bodies(name) {
    return (await this.takeAll(name)).map(({ body }) => body);
  }
}
