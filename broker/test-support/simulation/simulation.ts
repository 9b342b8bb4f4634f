import assert from 'node:assert/strict';
import { background } from '../../../storage/background-pacer.ts';
import { Dice } from '../../../storage/ledger/bookkeeper/test-support/dice.ts';
import type { LedgerStore } from '../../../storage/ledger/ledger-store.ts';
import type { DiskCall, SimulatedDisk } from '../../../storage/ledger/test-support/simulated-disk.ts';
import { SimulatedMachine } from '../../../storage/ledger/test-support/simulated-machine.ts';
import { rotBits } from './bit-rot.ts';
import { Faults, TARGETS } from './faults.ts';
import { type Shape, shapeOf } from './shape.ts';
import { type SimulatedBroker, startBroker } from './simulated-broker.ts';
import { SimulatedMetadata } from './simulated-metadata.ts';
import { LedgerWorkload } from './workloads/ledgers.ts';

const MAX_STEPS_PER_LIFE = 120;
/** Far more turns of the event loop than any work takes. */
const MAX_TURNS = 2000;
const TURNS_PER_SECOND = 20;

export interface SimulationOptions {
  readonly lives?: number;
  /** The calls that faults are aimed at. */
  readonly targets?: readonly string[];
  /** Plants a bug in the ledger store. */
  readonly skipSync?: (call: DiskCall, disk: SimulatedDisk) => boolean;
  /** Plants one above it. */
  readonly wrapLedgers?: (store: LedgerStore) => LedgerStore;
}

export interface Outcome {
  /** How often each fault and each kind of work happened. */
  readonly counts: Readonly<Record<string, number>>;
  /** Of every call to the disk and every byte written, in order. */
  readonly fingerprint: number;
}

/**
 * Runs workloads on the real local store through several lives, each with its own faults and ended by a crash. Throws if a
 * promise is broken. The same seed gives the same run.
 */
export async function simulate(seed: number, options: SimulationOptions = {}): Promise<Outcome> {
  // Pacing goes by the real clock.
  Object.defineProperty(background, 'isPacing', { value: false, configurable: true });
  try {
    return await new Simulation(seed, options).run();
  } catch (cause) {
    throw Object.assign(new Error(`Seed ${seed}: ${cause}`, { cause }), { code: (cause as { code?: string }).code });
  } finally {
    Reflect.deleteProperty(background, 'isPacing');
  }
}

class Simulation {
  readonly #options: SimulationOptions;
  readonly #dice: Dice;
  readonly #shape: Shape;
  readonly #machine: SimulatedMachine;
  readonly #metadata: SimulatedMetadata;
  readonly #workloads: ReturnType<Shape['workloads']>;
  #unexpected: unknown;

  constructor(seed: number, options: SimulationOptions) {
    this.#options = options;
    this.#dice = new Dice(-seed);
    this.#shape = shapeOf(this.#dice);
    this.#machine = new SimulatedMachine(this.#shape.store, seed);
    this.#metadata = new SimulatedMetadata(this.#dice);
    const { disk } = this.#machine;
    this.#workloads = this.#shape.workloads(disk.tally);
    disk.hardLinks = this.#shape.hasHardLinks;
    disk.skipSync = (call) => options.skipSync?.(call, disk) ?? false;
  }

  async run(): Promise<Outcome> {
    let last: Faults | undefined;
    for (let life = 0; life < (this.#options.lives ?? 16); life++) {
      const faults = this.#beginLife();
      faults.plan(last);
      last = faults;
      await this.#finish(this.#live(faults).catch((error) => this.#noteFailure(error, faults)));
      faults.crashNow();
      await this.#machine.settle();
      this.#checkLife(faults);
      if (faults.crash === 'power cut') for (const workload of this.#workloads) workload.afterPowerCut();
    }
    this.#machine.disk.freeAll();
    await this.#finish(this.#lastLife(this.#beginLife()));
    const { tally, fingerprint } = this.#machine.disk;
    return { counts: tally.counts, fingerprint };
  }

  #beginLife(): Faults {
    const { targets = TARGETS } = this.#options;
    this.#machine.dropTimers();
    return new Faults({ disk: this.#machine.disk, dice: this.#dice, targets, spaceBytes: this.#shape.store.fileBytes });
  }

  async #start(faults: Faults): Promise<SimulatedBroker> {
    const { disk } = this.#machine;
    const store = await this.#machine.open().catch((error) => {
      assert.notEqual(error.code, 'FULL', 'the store did not start on a full disk');
      throw error;
    });
    if (disk.isLimited) disk.tally.add('start on a full disk');
    const ledgers = this.#options.wrapLedgers?.(store) ?? store;
    const metadata = this.#metadata.connect(faults, () => faults.phase !== 'recovering' && !!store.shortage);
    const broker = await startBroker(this.#machine, { ledgers, metadata }, this.#shape.broker);
    for (const workload of this.#workloads) await workload.resume(broker);
    faults.phase = 'running';
    return broker;
  }

  async #live(faults: Faults): Promise<void> {
    const [dice, machine] = [this.#dice, this.#machine];
    const broker = await this.#start(faults);
    if (faults.isBrief) return;
    const steps: Promise<void>[] = [];
    for (let left = MAX_STEPS_PER_LIFE; left > 0 && !faults.crash; left--) {
      steps.push(
        dice
          .pick(this.#workloads)
          .step()
          .catch((error) => this.#noteFailure(error, faults)),
      );
      for (let turns = dice.between(0, 60); turns > 0; turns--) await undefined;
      if (dice.chance(this.#shape.pauseChance)) await machine.settle();
      if (dice.chance(this.#shape.tickChance)) machine.clock.advance(1000);
    }
    if (dice.chance(0.6)) faults.crashNow();
    // Whether or not the disk has gone, nothing may be left hanging.
    await Promise.all(steps);
    await machine.settle();
    if (faults.crash) return;
    if (faults.hasFailedSync) await assert.rejects(broker.ledgers.allocateId(), 'writes went on after a failed sync');
    if (broker.ledgers.failure) throw broker.ledgers.failure;
    if (dice.chance(0.7)) await this.#expectProgress(broker, faults);
    faults.beginStopping();
    await broker.close();
    faults.phase = 'stopped';
  }

  /** Once the faults are over, and with no restart, everything can be written again. */
  async #expectProgress({ ledgers }: SimulatedBroker, faults: Faults): Promise<void> {
    const wasShort = ledgers.shortage !== undefined;
    faults.relent();
    await this.#machine.passSeconds(2);
    for (const workload of this.#workloads) await assert.doesNotReject(workload.write());
    if (wasShort) this.#machine.disk.tally.add('recovery from a full disk');
  }

  /** Whatever the crashes left behind, all space can be won back. */
  async #lastLife(faults: Faults): Promise<void> {
    const [machine, metadata, dice] = [this.#machine, this.#metadata, this.#dice];
    const broker = await this.#start(faults);
    for (const workload of this.#workloads) await workload.write();
    await machine.passSeconds(6);
    const ledgerIds = this.#workloads.flatMap((workload) => (workload instanceof LedgerWorkload ? workload.ids : []));
    await rotBits({ machine, metadata, dice, ledgerIds, fileBytes: this.#shape.store.fileBytes });

    for (const workload of this.#workloads) await workload.erase(broker);
    await machine.passSeconds(1);
    await broker.storage.logs.delete('state-cursors-0');
    await machine.passSeconds(8);
    assert.deepEqual(machine.disk.paths('.ledgers'), []);
    for (const key of ['logs', 'unowned-ledgers', 'deleted-logs']) assert.deepEqual(await metadata.store.list(key), []);
    await broker.close();
    assert.equal(machine.disk.openFiles, 0);
    this.#checkLife(faults);
  }

  /** Time passes meanwhile, since work may be waiting for a retry. */
  async #finish(work: Promise<void>): Promise<void> {
    let isDone = false;
    const done = Promise.allSettled([work]).then(() => {
      isDone = true;
    });
    for (let turn = 1; !isDone; turn++) {
      assert.ok(turn < MAX_TURNS, 'work was left hanging');
      await this.#machine.settle();
      if (turn > MAX_TURNS / 4 && turn % TURNS_PER_SECOND === 0) this.#machine.clock.advance(1000);
    }
    await done;
    await work;
  }

  #noteFailure(error: unknown, faults: Faults): void {
    if (!faults.excuses(error)) this.#unexpected ??= error;
  }

  /** Background work tells only the log of its failures. */
  #checkLife(faults: Faults): void {
    for (const { fields } of this.#machine.logger.lines.splice(0))
      if (fields.err) this.#noteFailure(fields.err, faults);
    if (this.#unexpected !== undefined) throw this.#unexpected;
  }
}
