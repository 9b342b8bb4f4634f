import type { Timer } from '../../storage/clock.ts';
import type { StateLog } from '../../storage/state/state-log.ts';
import type { BrokerView } from '../handler.ts';
import { ErrorCode } from './error-codes.ts';
import { allBundles } from './owners.ts';

/** Before a bundle that this broker has gained, and could not load, is tried again without a request. */
const RELOAD_DELAY_MS = 1000;

type ShardsBroker = Pick<BrokerView, 'logger' | 'livenessClock' | 'ownership' | 'stateLog'>;

export type NoShard = typeof ErrorCode.NotCoordinator | typeof ErrorCode.CoordinatorNotAvailable;

/** Lasts until its bundle is released, so what still holds an earlier one can tell. */
interface Slot<Shard> {
  loading?: Promise<void> | undefined;
  shard?: Shard;
  reload?: Timer;
}

/** A coordinator's state for each bundle that this broker owns. It is loaded when the bundle is gained or first used. */
export class Shards<Shard extends { close(): Promise<void> }> {
  readonly #broker: ShardsBroker;
  readonly #stateLogName: string;
  readonly #open: (stateLog: StateLog, bundle: number) => Shard | Promise<Shard>;
  readonly #slots = new Map<number, Slot<Shard>>();
  readonly #removeTenant: () => void;
  #isStopped = false;

  constructor(
    broker: ShardsBroker,
    stateLogName: string,
    open: (stateLog: StateLog, bundle: number) => Shard | Promise<Shard>,
  ) {
    this.#broker = broker;
    this.#stateLogName = stateLogName;
    this.#open = open;
    this.#removeTenant = broker.ownership.addTenant({
      acquired: (bundle) => void this.#loadUnasked(bundle),
      release: (bundle) => this.#release(bundle),
    });
  }

  loaded(): Shard[] {
    return [...this.#slots.values()].flatMap(({ shard }) => shard ?? []);
  }

  /** Calls `use` while the shard is still served. Calls for one bundle are served in call order. */
  async with<T>(bundle: number, use: (shard: Shard | NoShard) => T | Promise<T>): Promise<T> {
    if (!this.#serves(bundle)) return use(ErrorCode.NotCoordinator);
    const slot = this.#slots.get(bundle) ?? {};
    this.#slots.set(bundle, slot);
    slot.loading ??= this.#load(bundle, slot).catch((err: unknown) => {
      if (this.#holds(bundle, slot)) {
        this.#broker.logger.error({ err, bundle }, `could not load a bundle's ${this.#stateLogName}`);
      }
      // The next request tries again.
      slot.loading = undefined;
    });
    await slot.loading;
    return use(
      this.#holds(bundle, slot) ? (slot.shard ?? ErrorCode.CoordinatorNotAvailable) : ErrorCode.NotCoordinator,
    );
  }

  /** One for each bundle that this broker owns. */
  all(): Promise<(Shard | NoShard)[]> {
    const bundles = allBundles(this.#broker.ownership).filter((bundle) => this.#owns(bundle));
    return Promise.all(bundles.map((bundle) => this.with(bundle, (shard) => shard)));
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#removeTenant();
    await Promise.all([...this.#slots].flatMap(([bundle, { loading }]) => [this.#release(bundle), loading]));
  }

  #owns(bundle: number): boolean {
    const { ownership } = this.#broker;
    return ownership.ownerOf(bundle).id === ownership.self.id;
  }

  #serves(bundle: number): boolean {
    return !this.#isStopped && this.#owns(bundle);
  }

  #holds(bundle: number, slot: Slot<Shard>): boolean {
    return this.#slots.get(bundle) === slot && this.#serves(bundle);
  }

  async #load(bundle: number, slot: Slot<Shard>): Promise<void> {
    const stateLog = await this.#broker.stateLog(this.#stateLogName, bundle);
    if (this.#slots.get(bundle) !== slot) return;
    const shard = await this.#open(stateLog, bundle);
    if (this.#slots.get(bundle) === slot) slot.shard = shard;
    else await shard.close();
  }

  async #loadUnasked(bundle: number): Promise<void> {
    await this.with(bundle, (shard) => {
      const slot = this.#slots.get(bundle);
      if (!slot || shard !== ErrorCode.CoordinatorNotAvailable) return;
      slot.reload = this.#broker.livenessClock.setTimer(RELOAD_DELAY_MS, () => void this.#loadUnasked(bundle));
    });
  }

  async #release(bundle: number): Promise<void> {
    const slot = this.#slots.get(bundle);
    this.#slots.delete(bundle);
    slot?.reload?.cancel();
    await slot?.shard?.close();
  }
}
