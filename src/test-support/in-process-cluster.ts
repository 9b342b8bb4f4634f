import { eventually } from '../../compat-tests/support/eventually.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import { SharedMemoryStores, type StoreClient } from '../../storage/test-support/shared-memory-stores.ts';
import type { BrokerOptions } from '../config/broker-options.ts';
import { parseSettings, SETTINGS } from '../config/settings.ts';
import { createLogger } from '../logging.ts';
import { type Broker, launchBroker } from '../start-broker.ts';
import { ViewSpy } from './view-spy.ts';

export interface Member extends Broker {
  readonly id: number;
  readonly view: BrokerView;
  /** For faults: ends its session, or fails its appends. */
  readonly stores: StoreClient;
  /** Stops it with no hand-over, and with no further write. */
  crash(): Promise<void>;
}

/** Real brokers, with their ports and peer links, over stores in memory. `LOG_LEVEL=debug` shows their logs. */
export class InProcessCluster {
  readonly stores = new SharedMemoryStores();
  /** Those that are running. */
  readonly members: Member[] = [];
  readonly #options: BrokerOptions;

  constructor(options: BrokerOptions = {}) {
    this.#options = options;
  }

  static async start(brokerCount: number, options: BrokerOptions = {}): Promise<InProcessCluster> {
    const cluster = new InProcessCluster(options);
    for (let count = 0; count < brokerCount; count++) await cluster.add();
    await cluster.settled();
    return cluster;
  }

  async add(options: BrokerOptions = {}): Promise<Member> {
    const stores = this.stores.connect();
    const spy = new ViewSpy();
    const given = { zookeeper: 'memory', kafkaInitialRebalanceDelay: 0, bundles: 12, ...this.#options, ...options };
    const settings = parseSettings(SETTINGS, {
      logLevel: process.env.LOG_LEVEL ?? 'silent',
      ...given,
      protocols: [...(given.protocols ?? []), { handler: spy }],
    });
    const broker = await launchBroker(settings, createLogger(settings.logLevel, process.stderr), async () => stores);
    const { view } = spy;
    const stop = (): Promise<void> => {
      if (this.members.includes(member)) this.members.splice(this.members.indexOf(member), 1);
      return broker.stop();
    };
    const crash = async (): Promise<void> => {
      await stores.expire();
      await stop();
    };
    const member: Member = { ...broker, id: view.ownership.self.id, view, stores, stop, crash };
    this.members.push(member);
    return member;
  }

  /** Resolves once these brokers share all the bundles evenly, and each knows what the others have. */
  async settled(members = this.members): Promise<void> {
    const isSettled = (): boolean => {
      const views = members.map(({ view }) => view.ownership);
      const bundles = Array.from({ length: views[0].bundleCount }, (_, bundle) => bundle);
      const counts = views.map((view) => bundles.filter((bundle) => view.owns(bundle)).length);
      const isAgreed = (bundle: number): boolean => {
        const owner = views.find((view) => view.owns(bundle));
        return views.every((view) => view.ownerOf(bundle).id === owner?.self.id);
      };
      const knowsAll = views.every((view) => view.brokers().length === members.length);
      return knowsAll && bundles.every(isAgreed) && Math.max(...counts) - Math.min(...counts) < 2;
    };
    await eventually(isSettled, 'the bundles to be spread');
  }

  /** `key` is what hashes into a bundle: a group's id, `partitionKey(...)`, or `amqp:` and a virtual host. */
  ownerOf(key: string): Member {
    return this.#find(key, true);
  }

  otherThanOwnerOf(key: string): Member {
    return this.#find(key, false);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.members].map((member) => member.stop()));
  }

  #find(key: string, owns: boolean): Member {
    const member = this.members.find(({ view: { ownership } }) => ownership.owns(ownership.bundleOf(key)) === owns);
    if (!member) throw new Error(`no broker ${owns ? 'owns' : 'does not own'} ${key}`);
    return member;
  }
}
