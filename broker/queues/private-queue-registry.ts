import type { Clock } from '../../storage/clock.ts';
import { Cursor } from '../../storage/cursor/cursor.ts';
import type { Logger } from '../../storage/logger.ts';
import type { MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import { closeOpening, openOnce } from '../../storage/open-once.ts';
import type { BundleStorage, DoomedLog } from '../../storage/storage.ts';
import type { Ownership } from '../ownership.ts';
import { LogBacklog } from '../subscriptions/log-backlog.ts';
import type { PrivateQueue, PrivateQueueIdentity, PrivateQueues } from './private-queues.ts';
import { SpaceReclaimer } from './space-reclaimer.ts';

/** Space comes back a ledger at a time. Closing one costs a sync on disk, and next to nothing in memory. */
const DURABLE_LEDGER_BYTES = 32 * 1024 * 1024;
const TRANSIENT_LEDGER_BYTES = 1024 * 1024;
const CURSOR_NAME = 'queue';

interface OpenQueue extends PrivateQueue {
  close(): void;
}

const logIdOf = ({ id }: PrivateQueueIdentity): string => `queue-${id}`;

export class PrivateQueueRegistry implements PrivateQueues {
  readonly #storage: BundleStorage;
  readonly #ownership: Ownership;
  readonly #clock: Clock;
  readonly #logger: Logger;
  /** By bundle, and then by id. */
  readonly #queues = new Map<number, Map<string, Promise<OpenQueue>>>();

  constructor(storage: BundleStorage, ownership: Ownership, clock: Clock, logger: Logger) {
    this.#storage = storage;
    this.#ownership = ownership;
    this.#clock = clock;
    this.#logger = logger;
    const forget = (bundle: number): void => void this.#queues.delete(bundle);
    // Again on gaining it, in case a straggler opened a queue while the bundle was being let go.
    ownership.addTenant({
      acquired: forget,
      release: (bundle) => this.#closeBundle(bundle).finally(() => forget(bundle)),
    });
  }

  open(identity: PrivateQueueIdentity): Promise<PrivateQueue> {
    return openOnce(this.#queuesIn(this.#bundleOf(identity)), identity.id, () => this.#open(identity));
  }

  async delete(identities: readonly PrivateQueueIdentity[], alongside: readonly MetadataWrite[] = []): Promise<void> {
    const [first] = identities;
    if (!first) return alongside.length > 0 ? this.#storage.metadata.commit(alongside) : undefined;
    const storage = this.#storage.of(this.#bundleOf(first));
    const places = identities.map((identity) => ({
      id: identity.id,
      queues: this.#queuesIn(this.#bundleOf(identity)),
    }));
    await Promise.all(places.map(({ id, queues }) => closeOpening(queues.get(id))));
    try {
      const doomed = identities.filter(({ durable }) => durable).map((identity) => this.#doomedLog(identity));
      await storage.deleteLogs(doomed, alongside);
      const transient = identities.filter(({ durable }) => !durable);
      await Promise.all(transient.map((identity) => storage.transientLogs.delete(logIdOf(identity))));
    } finally {
      for (const { id, queues } of places) queues.delete(id);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.keys()].map((bundle) => this.#closeBundle(bundle)));
  }

  async #closeBundle(bundle: number): Promise<void> {
    await Promise.all([...this.#queuesIn(bundle).values()].map(closeOpening));
  }

  #queuesIn(bundle: number): Map<string, Promise<OpenQueue>> {
    const queues = this.#queues.get(bundle) ?? new Map<string, Promise<OpenQueue>>();
    this.#queues.set(bundle, queues);
    return queues;
  }

  async #open(identity: PrivateQueueIdentity): Promise<OpenQueue> {
    const storage = this.#storage.of(this.#bundleOf(identity));
    const { uncached } = identity;
    const [log, cursors] = await Promise.all([
      identity.durable
        ? storage.logs.open(logIdOf(identity), { ledgerBytes: DURABLE_LEDGER_BYTES, uncached })
        : storage.transientLogs.open(logIdOf(identity), { ledgerBytes: TRANSIENT_LEDGER_BYTES, uncached }),
      identity.durable ? storage.cursors(this.#bundleOf(identity)) : undefined,
    ]);
    const cursor = cursors?.open(log, CURSOR_NAME) ?? new Cursor();
    const reclaimer = new SpaceReclaimer(log, cursor, this.#clock, this.#logger);
    const backlog = new LogBacklog(log, cursor, () => reclaimer.noteProgress(), identity.borrowsRecords);
    reclaimer.noteProgress();
    return {
      backlog,
      log,
      cursor,
      append: (batch, durability, isChecksumFresh) => log.append(batch, durability, isChecksumFresh),
      close: () => {
        backlog.close();
        reclaimer.stop();
      },
    };
  }

  #doomedLog(identity: PrivateQueueIdentity): DoomedLog {
    return { logId: logIdOf(identity), cursors: [{ bundle: this.#bundleOf(identity), name: CURSOR_NAME }] };
  }

  #bundleOf({ ownershipKey }: PrivateQueueIdentity): number {
    return this.#ownership.bundleOf(ownershipKey);
  }
}
