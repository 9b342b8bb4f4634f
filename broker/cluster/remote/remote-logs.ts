import { StorageError } from '../../../storage/errors.ts';
import type { InFlightMeter } from '../../../storage/log/log-services.ts';
import type { BundleStorage } from '../../../storage/storage.ts';
import type { FollowedLog } from '../../topics/reached-log.ts';
import { partitionLogId } from '../../topics/topic-registry.ts';
import type { Topic } from '../../topics/topics.ts';
import { BundleWatch } from './bundle-watch.ts';
import { placeOf } from './methods.ts';
import { OwnerCalls, type OwnerCallsOptions } from './owner-calls.ts';
import { RemoteLog, type RemoteLogServices } from './remote-log.ts';

export interface RemoteLogsOptions extends OwnerCallsOptions {
  readonly storage: BundleStorage;
  readonly inFlight: InFlightMeter;
}

/** The logs of other bundles that one tenure follows. One that nobody refers to or watches is forgotten. */
export class RemoteLogs {
  readonly calls: OwnerCalls;
  readonly #options: RemoteLogsOptions;
  readonly #logs = new Map<string, WeakRef<RemoteLog>>();
  readonly #forgotten = new FinalizationRegistry<string>((id) => {
    if (!this.#logs.get(id)?.deref()) this.#logs.delete(id);
  });
  readonly #servicesByBundle = new Map<number, RemoteLogServices>();
  readonly #unwatch: () => void;

  constructor(options: RemoteLogsOptions) {
    this.#options = options;
    this.calls = new OwnerCalls(options);
    this.#unwatch = options.topics.onDeleted((topic) => {
      for (let partition = 0; partition < topic.partitionCount && this.#logs.size > 0; partition++) {
        this.#close(partitionLogId(topic, partition));
      }
    });
  }

  /** Every call for one partition returns the same promise, as `Topics.log` does. Only the first asks the owner. */
  follow(topic: Topic, partition: number): Promise<FollowedLog> {
    if (!(partition >= 0 && partition < (this.#options.topics.getById(topic.id)?.partitionCount ?? 0))) {
      return Promise.reject(new StorageError('CLOSED', `topic ${topic.name} has no partition ${partition}`));
    }
    const known = this.#logs.get(partitionLogId(topic, partition))?.deref();
    if (known) return known.open();
    const place = placeOf(topic, partition);
    const log = new RemoteLog(place, this.#servicesOf(this.calls.bundleOf(place)));
    this.#logs.set(log.id, new WeakRef(log));
    this.#forgotten.register(log, log.id);
    return log.open();
  }

  close(): void {
    this.#unwatch();
    this.calls.end();
    for (const id of this.#logs.keys()) this.#close(id);
  }

  #close(id: string): void {
    const log = this.#logs.get(id)?.deref();
    this.#logs.delete(id);
    log?.close();
  }

  #servicesOf(bundle: number): RemoteLogServices {
    const { ownership, storage, inFlight, clock } = this.#options;
    const isHere = (): boolean => ownership.owns(bundle);
    const services = this.#servicesByBundle.get(bundle) ?? {
      calls: this.calls,
      watch: new BundleWatch(bundle, this.calls, isHere),
      inFlight,
      clock,
      local: (logId: string) => (isHere() ? storage.of(bundle).logs.opened(logId) : undefined),
    };
    this.#servicesByBundle.set(bundle, services);
    return services;
  }
}
