import type { SharedBackend } from '../../storage/backend.ts';
import type { Clock } from '../../storage/clock.ts';
import { endsWithin } from '../../storage/deadline.ts';
import { isStorageError } from '../../storage/errors.ts';
import type { Logger } from '../../storage/logger.ts';
import { putEphemeralJson } from '../../storage/metadata/json.ts';
import { ABSENT } from '../../storage/metadata/metadata-store.ts';
import type { Tenant } from '../ownership.ts';
import type { ClusterStorage } from './cluster-storage.ts';
import type { Directory } from './directory.ts';
import { epochKey, type OwnerRecord, ownerKey } from './records.ts';
import { epochCheck, Tenure } from './tenure.ts';

/** How long a hand-over waits for the writes under way. After it they fail, and the next owner recovers what it finds. */
const FINISH_WRITES_MS = 3000;
/** How long a tenant may take to let go of a bundle whose writes all fail. */
const FORGET_MS = 30_000;

interface Holding {
  readonly tenure: Tenure;
  isServing: boolean;
  /** Set from the decision to let go. Resolves once another broker can take the bundle. */
  released?: Promise<void>;
}

export interface HoldingsOptions {
  readonly selfId: number;
  readonly backend: SharedBackend;
  readonly storage: ClusterStorage;
  readonly directory: Directory;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Takes bundles and lets them go. Which ones, and when, is for others to decide. */
export class Holdings {
  readonly tenants = new Set<Tenant>();
  readonly #options: HoldingsOptions;
  /** From the claim until all of its state is forgotten, so that two tenures of one bundle never overlap here. */
  readonly #holdings = new Map<number, Holding>();

  constructor(options: HoldingsOptions) {
    this.#options = options;
  }

  /** The tenure in which this broker serves the bundle, if it does. */
  serving(bundle: number): Tenure | undefined {
    const holding = this.#holdings.get(bundle);
    return holding?.isServing && holding.tenure.isHeld ? holding.tenure : undefined;
  }

  /** Whether the bundle is being taken, served or let go. */
  has(bundle: number): boolean {
    return this.#holdings.has(bundle);
  }

  /** Those that it serves, the cheapest to move first. */
  served(): number[] {
    const costOf = (bundle: number): number =>
      [...this.tenants].reduce((sum, tenant) => sum + (tenant.costOfMoving?.(bundle) ?? 0), 0);
    return [...this.#holdings.keys()]
      .filter((bundle) => this.serving(bundle))
      .map((bundle) => ({ bundle, cost: costOf(bundle) }))
      .sort((a, b) => a.cost - b.cost)
      .map(({ bundle }) => bundle);
  }

  /** Does nothing if another broker was quicker. */
  async claim(bundle: number): Promise<void> {
    const { selfId, backend, storage, directory, logger } = this.#options;
    const epoch = (directory.epochOf(bundle) ?? -1) + 1;
    const holding: Holding = {
      tenure: new Tenure(bundle, epoch, backend, () => void this.release(bundle, holding)),
      isServing: false,
    };
    this.#holdings.set(bundle, holding);
    const record: OwnerRecord = { bundle, brokerId: selfId, epoch };
    try {
      await backend.metadata.commit([
        putEphemeralJson(ownerKey(bundle), record, ABSENT),
        { type: 'put', key: epochKey(bundle), value: Buffer.alloc(0), ifVersion: epoch },
      ]);
      directory.noteEpoch(bundle, epoch);
      await storage.openBundle(holding.tenure);
    } catch (error) {
      holding.tenure.end();
      this.#holdings.delete(bundle);
      if (isStorageError(error, 'VERSION_CONFLICT')) return;
      throw error;
    }
    try {
      for (const tenant of this.tenants) await tenant.prepare?.(bundle);
    } catch (error) {
      holding.released = this.#release(holding.tenure);
      await holding.released;
      throw error;
    }
    holding.isServing = true;
    if (!holding.tenure.isHeld) return this.release(bundle);
    logger.debug({ bundle, epoch }, 'took a bundle');
    for (const tenant of this.tenants) tenant.acquired?.(bundle);
    directory.changed();
  }

  /** One that is still being claimed is left alone: its claim sees for itself whether the tenure has ended. */
  release(bundle: number, holding = this.#holdings.get(bundle)): Promise<void> {
    if (holding?.isServing) {
      holding.isServing = false;
      holding.released = this.#release(holding.tenure);
    }
    return holding?.released ?? Promise.resolve();
  }

  async releaseAll(): Promise<void> {
    await Promise.all([...this.#holdings.keys()].map((bundle) => this.release(bundle)));
  }

  /** The session has ended, so others may own these bundles already. */
  loseAll(): Promise<void> {
    for (const { tenure } of this.#holdings.values()) tenure.end();
    return this.releaseAll();
  }

  /** Deletes the key that names this broker as the owner, unless a later owner has come. */
  async vacate(bundle: number, epoch: number): Promise<void> {
    try {
      await this.#options.backend.metadata.commit([
        epochCheck(bundle, epoch),
        { type: 'delete', key: ownerKey(bundle) },
      ]);
    } catch (error) {
      if (!isStorageError(error, 'VERSION_CONFLICT')) throw error;
    }
  }

  async #release(tenure: Tenure): Promise<void> {
    const { directory, clock, logger } = this.#options;
    const { bundle, epoch } = tenure;
    const forgotten = this.#forget(bundle);
    directory.changed();
    if (tenure.isHeld && !(await endsWithin(forgotten, FINISH_WRITES_MS, clock))) {
      logger.warn({ bundle, waitedMs: FINISH_WRITES_MS }, 'handing a bundle over with writes still under way');
    }
    tenure.end();
    logger.debug({ bundle, epoch }, 'let a bundle go');
    // If this fails, the key goes with the session, or is found and deleted by the next look at the directory.
    await this.vacate(bundle, epoch).catch(() => undefined);
    void forgotten.then(() => {
      this.#holdings.delete(bundle);
      directory.changed();
    });
  }

  /** Protocols are added after the broker's own tenants, and so let go first. */
  async #forget(bundle: number): Promise<void> {
    const { storage, clock, logger } = this.#options;
    const report = (err: unknown): void => logger.warn({ bundle, err }, 'could not finish the work of a bundle');
    for (const tenant of [...this.tenants].reverse()) {
      const released = (async () => tenant.release(bundle))().catch(report);
      if (!(await endsWithin(released, FORGET_MS, clock))) report(new Error(`a tenant took over ${FORGET_MS} ms`));
    }
    await storage.closeBundle(bundle).catch(report);
  }
}
