import type { Test } from 'tap';
import { PrivateQueueRegistry } from '../../../../broker/queues/private-queue-registry.ts';
import { SubscriptionRegistry } from '../../../../broker/topics/subscriptions/subscription-registry.ts';
import { TopicRegistry } from '../../../../broker/topics/topic-registry.ts';
import { parseSettings, SETTINGS } from '../../../../src/config/settings.ts';
import { openCore } from '../../../../src/startup/open-core.ts';
import { Teardown } from '../../../../storage/teardown.ts';
import { recordingLogger } from '../../../../storage/test-support/recording-logger.ts';
import { batchOf, StorageRig } from '../../../../storage/test-support/storage-rig.ts';
import type { BrokerView } from '../../../handler.ts';
import { binding, declareExchange, declareQueue } from '../../test-support/hosts-rig.ts';
import { VirtualHosts } from '../../topology/virtual-hosts.ts';
import { Forwarders } from '../forwarders.ts';

/** The topic `t` of two partitions, and the fanout `x` to `q1` and `q2`, on a store in `os` mode whose power can be cut. */
export class ForwardersRig {
  readonly store = new StorageRig({ durability: 'os' });
  readonly alarms = { raised: new Set(), noteIncoming() {} };
  view: BrokerView;
  hosts: VirtualHosts;
  forwarders: Forwarders;

  static async start(t: Test): Promise<ForwardersRig> {
    const [rig, teardown] = [new ForwardersRig(), new Teardown()];
    rig.view = (await openCore(parseSettings(SETTINGS, {}), recordingLogger(), teardown)).view;
    t.teardown(() => teardown.run());
    await rig.#open(await rig.store.open());
    await rig.view.topics.create({ name: 't', partitionCount: 2 });
    await declareExchange(rig.host, 'x', 'fanout');
    for (const queue of ['q1', 'q2']) {
      await declareQueue(rig.host, queue);
      await rig.host.bind(binding('x', queue));
    }
    return rig;
  }

  get host() {
    return this.hosts.get('/');
  }

  get forwarder() {
    return this.forwarders.get(this.host, 'f');
  }

  define(settings = {}) {
    return this.forwarders.put(this.host, 'f', { topic: 't', exchange: 'x', start: 'latest', ...settings });
  }

  async produce(partition: number, values: string[]): Promise<void> {
    const { topics } = this.view;
    await (await topics.log(topics.get('t'), partition)).append(batchOf(values), 'fsync');
  }

  /** Gives up, rather than fail, once the power is cut. */
  async caughtUp(): Promise<void> {
    const { forwarder, forwarders } = this;
    const isDone = ({ state, backlog }) => state === 'running' && backlog === 0;
    while (this.forwarders === forwarders && !isDone(forwarder.status())) await this.store.settle();
  }

  /** Puts every cursor on disk, as the operating system may do at any time, and nothing else. */
  async syncCursors(): Promise<void> {
    const { topics, subscriptions } = this.view;
    const topic = topics.get('t');
    for (const partition of [0, 1]) {
      const backlog = await subscriptions.open(topic, partition, subscriptions.list(topic, partition)[0], 'earliest');
      await backlog.seek(backlog.floor);
    }
  }

  /** Runs `work`, cuts the power when it has ended or used the store this often, and starts again. True if it was cut short. */
  async cutPowerAfter(operations: number, work: () => Promise<unknown>): Promise<boolean> {
    let left = operations;
    const reached = new Promise<boolean>((resolve) => {
      this.store.before = () => (left-- > 0 ? undefined : new Promise(() => resolve(true)));
    });
    const wasCutShort = await Promise.race([reached, work().then(() => false)]);
    this.store.before = () => undefined;
    await this.#open(await this.store.cutPower());
    await this.store.settle();
    return wasCutShort;
  }

  async count(parent: string): Promise<number> {
    return (await this.store.metadata.list(parent)).length;
  }

  async #open(storage): Promise<void> {
    const { clock, logger } = this.store;
    const { ownership } = this.view;
    const topics = await TopicRegistry.open(storage, { partitionCount: 1, config: new Map() });
    this.view = {
      ...this.view,
      logger,
      topics,
      subscriptions: await SubscriptionRegistry.open({ storage, topics, ownership, logger, cacheBytes: 1 << 20 }),
      queues: new PrivateQueueRegistry(storage, ownership, clock, logger),
      metadata: storage.metadata,
      alarms: this.alarms,
      messageClock: clock,
      livenessClock: clock,
    };
    this.hosts = new VirtualHosts(this.view);
    this.forwarders = new Forwarders(this.view, this.hosts);
    await this.hosts.start([]);
  }
}
