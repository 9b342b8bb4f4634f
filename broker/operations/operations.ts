import type { BacklogSource } from './backlog-source.ts';
import { ByKind } from './by-kind.ts';
import { Connections } from './connections.ts';
import type { PublishTarget } from './publish-target.ts';
import { serveRemoteCalls } from './remote.ts';
import type { OperationsCore } from './topics/operations-core.ts';
import type { TopicOperations } from './topics/topic-operations.ts';
import { Traffic } from './traffic.ts';

/** Where handlers offer what the admin API, the metrics and the test kit need, so that those know no protocol's internals. */
export class Operations {
  readonly backlogs: ByKind<BacklogSource>;
  readonly targets: ByKind<PublishTarget>;
  /** Anything else whose methods other brokers call. A kind starts with its handler's name. */
  readonly services: ByKind<object>;
  readonly connections: Connections;
  readonly #core: OperationsCore;
  readonly #traffic = new Map<string, Traffic>();
  #topics: Promise<TopicOperations> | undefined;

  constructor(core: OperationsCore) {
    this.#core = core;
    this.backlogs = new ByKind('backlogs', core);
    this.targets = new ByKind('targets', core);
    this.services = new ByKind('services', core);
    this.connections = new Connections(core.ownership, this.services.remote('connections'));
    const sorts = [this.backlogs, this.targets, this.services];
    serveRemoteCalls(core.peers, ({ sort, kind }) => sorts.find((each) => each.sort === sort)?.get(kind));
    this.services.register('connections', async () => this.connections);
    this.services.register(
      'partitions',
      async () => new (await import('./topics/owned-partitions.ts')).OwnedPartitions(core),
    );
    this.targets.register('topic', async () => {
      const { TopicTarget } = await import('./topics/topic-target.ts');
      return new TopicTarget(core, await this.topics(), this.services.remote('partitions'), this.trafficOf('http'));
    });
  }

  /** Lag, browsing, seeking and purging in topics. */
  topics(): Promise<TopicOperations> {
    this.#topics ??= import('./topics/topic-operations.ts').then(
      ({ TopicOperations }) => new TopicOperations(this.#core, this.services.remote('partitions')),
    );
    return this.#topics;
  }

  /** By protocol. */
  get traffic(): ReadonlyMap<string, Traffic> {
    return this.#traffic;
  }

  trafficOf(protocol: string): Traffic {
    const traffic = this.#traffic.get(protocol) ?? new Traffic();
    this.#traffic.set(protocol, traffic);
    return traffic;
  }
}
