import { setImmediate } from 'node:timers/promises';
import { ManualClock } from '../../test-support/manual-clock.ts';
import { recordingLogger } from '../../test-support/recording-logger.ts';
import {
  type DiskLedgerStore,
  type LocalLedgerStoreOptions,
  openLocalLedgerStore,
} from '../local/local-ledger-store.ts';
import { type DiskCall, SimulatedDisk, systemError } from './simulated-disk.ts';

/** The real local store on a simulated disk and clock, with files small enough for a test to fill many. */
export class SimulatedMachine {
  readonly disk: SimulatedDisk;
  clock = new ManualClock();
  readonly logger = recordingLogger();
  readonly #options: Partial<LocalLedgerStoreOptions>;

  constructor(options: Partial<LocalLedgerStoreOptions> = {}, seed = 1) {
    this.disk = new SimulatedDisk(seed);
    this.#options = { newStoreId: seed >>> 0, ...options };
  }

  open(): Promise<DiskLedgerStore> {
    return openLocalLedgerStore({
      ledgerDirectory: '/ledgers',
      journalDirectory: '/journal',
      logger: this.logger,
      clock: this.clock,
      disk: this.disk.connect(),
      bufferBytes: 16 * 1024,
      fileBytes: 16 * 1024,
      adoptStretchBytes: 1000,
      minReclaimBytes: 256,
      reserveBytes: 16 * 1024,
      ...this.#options,
    });
  }

  /** Another machine, with the same files and no process. */
  copy(): SimulatedMachine {
    const copy = new SimulatedMachine(this.#options);
    copy.disk.copyFrom(this.disk);
    return copy;
  }

  /** Those of a process that has crashed. */
  dropTimers(): void {
    this.clock = new ManualClock(this.clock.nowMs());
  }

  /** The simulated disk works in microtasks, so one turn of the event loop finishes all that can be finished. */
  async settle(): Promise<void> {
    await setImmediate();
  }

  async passSeconds(seconds: number): Promise<void> {
    await this.settle();
    for (let second = 0; second < seconds; second++) {
      this.clock.advance(1000);
      await this.settle();
    }
  }

  /** Fails the next such call only, so that a retry would succeed. */
  failOnce(name: DiskCall['name'], pathPart: string, code = 'EIO'): void {
    this.disk.intercept = (call) => {
      if (call.name !== name || !call.path.includes(pathPart)) return;
      this.disk.intercept = () => {};
      throw systemError(code, `${name} ${call.path}`);
    };
  }

  /** Holds up such calls until the result is called. */
  hold(name: DiskCall['name'], pathPart: string): () => void {
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.disk.intercept = (call) => (call.name === name && call.path.includes(pathPart) ? released : undefined);
    return release;
  }
}
