import assert from 'node:assert/strict';
import type { LedgerId, LedgerStore } from '../ledger-store.ts';
import { newLedger, readAll, type TestLedger } from './ledgers.ts';
import { type DiskCall, seededRandom, systemError } from './simulated-disk.ts';
import { SimulatedMachine } from './simulated-machine.ts';

const LIVES = 6;
const MAX_STEPS_PER_LIFE = 150;

/** Each life aims its fault at one of these, so that the rare steps are struck as often as the common ones. */
export const FAULT_TARGETS = [
  ...['write', 'sync', 'rename', 'truncate', 'remove'].map((name) => `${name} /journal/N.journal`),
  ...['write', 'sync', 'link', 'remove'].map((name) => `${name} /ledgers/N.ledgers`),
  'write /ledgers/checkpoint.new',
  'sync /ledgers/checkpoint.new',
  'rename /ledgers/checkpoint',
  'syncDirectory /ledgers',
  'syncDirectory /journal',
];

/** What the store has promised about one ledger. */
interface Promises {
  readonly ledger: TestLedger;
  acknowledged: number;
  durable: number;
  recovered?: number;
  deletion?: 'asked' | 'done';
}

/**
 * Runs random work on a store through several crashes, some of them during recovery, and throws if the store breaks a
 * promise. The same seed gives the same run. Resolves to the targets that faults struck.
 */
export function simulateCrashes(seed: number, skipSync?: (call: DiskCall) => boolean): Promise<string[]> {
  return new Simulation(seed, skipSync).run();
}

class Simulation {
  readonly #random: () => number;
  readonly #machine: SimulatedMachine;
  readonly #all = new Map<LedgerId, Promises>();
  readonly #struck: string[] = [];
  #open: Promises[] = [];
  #faulted = false;
  #powerWasCut = false;
  #unexpected: unknown;

  constructor(seed: number, skipSync?: (call: DiskCall) => boolean) {
    this.#random = seededRandom(-seed);
    const maxSealedFiles = seed % 4 === 0 ? 6 : 2;
    const tuning = { fileBytes: 4096, bufferBytes: 4096, adoptStretchBytes: 400, maxSealedFiles, maxOpenFiles: 2 };
    this.#machine = new SimulatedMachine(tuning, seed);
    this.#machine.disk.hardLinks = this.#random() < 0.8;
    if (skipSync !== undefined) this.#machine.disk.skipSync = skipSync;
  }

  async run(): Promise<string[]> {
    for (let life = 0; life < LIVES; life++) {
      this.#planFault();
      await this.#live().catch((error) => this.#noteFailure(error));
      await this.#machine.settle();
      this.#crash();
      await this.#machine.settle();
      if (this.#unexpected !== undefined) throw this.#unexpected;
    }
    this.#machine.disk.intercept = () => {};
    const store = await this.#machine.open();
    await this.#verify(store);
    // Whatever the crashes left behind, all space can be won back.
    await Promise.all([...this.#all.keys()].map((id) => store.delete(id)));
    await this.#machine.passSeconds(5);
    assert.deepEqual(this.#machine.disk.paths('.ledgers'), []);
    await store.close();
    assert.equal(this.#machine.disk.openFiles, 0);
    return this.#struck;
  }

  #below(limit: number): number {
    return Math.floor(this.#random() * limit);
  }

  #planFault(): void {
    const target = FAULT_TARGETS[this.#below(FAULT_TARGETS.length)];
    // The first few calls of a life are those of recovery.
    let callsLeft = this.#below(this.#random() < 0.5 ? 3 : 15);
    this.#faulted = false;
    this.#machine.disk.intercept = (call) => {
      if (`${call.name} ${call.path.replace(/\d+/, 'N')}` !== target || callsLeft-- !== 0) return;
      this.#struck.push(target);
      this.#faulted = true;
      // Recovery can make up for a failed sync of the journal, but not for one of a directory.
      const mayFail = call.name === 'write' || call.name === 'sync';
      if (mayFail && this.#random() < 0.3) throw systemError('EIO', call.path);
      this.#crash();
    };
  }

  #crash(): void {
    this.#faulted = true;
    if (this.#random() < 0.3) {
      this.#machine.disk.killProcess();
      return;
    }
    this.#machine.disk.cutPower();
    this.#powerWasCut = true;
  }

  /** A fault excuses a failed call, but never a wrong answer or a claim of corruption. */
  #noteFailure(error: unknown): void {
    const code = (error as { code?: string }).code ?? '';
    if (!this.#faulted || !['EIO', 'WRITE_FAILED'].includes(code)) this.#unexpected ??= error;
  }

  async #live(): Promise<void> {
    this.#open = [];
    const store = await this.#machine.open();
    await this.#verify(store);
    // Work goes on for a while after a fault, since a store that has failed must acknowledge nothing more.
    for (let step = 0, stepsAfterFault = 0; step < MAX_STEPS_PER_LIFE && stepsAfterFault < 20; step++) {
      if (this.#faulted) stepsAfterFault++;
      this.#step(store).catch((error) => this.#noteFailure(error));
      for (let turns = this.#below(40); turns > 0; turns--) await undefined;
      if (this.#random() < 0.05) this.#machine.clock.advance(1000);
    }
    await this.#machine.settle();
    if (this.#random() < 0.5) await store.close();
  }

  async #step(store: LedgerStore): Promise<void> {
    const choice = this.#random();
    const open = this.#open[this.#below(this.#open.length)];
    const live = [...this.#all.values()].filter((promises) => promises.deletion === undefined);
    const any = live[this.#below(live.length)];
    if (open === undefined || any === undefined || (choice < 0.1 && this.#open.length < 5)) await this.#create(store);
    else if (choice < 0.75) await this.#append(open);
    else if (choice < 0.8) await this.#sync(open, choice < 0.77);
    else if (choice < 0.85) await this.#delete(store, any);
    else await this.#read(store, any);
  }

  async #create(store: LedgerStore): Promise<void> {
    const ledger = await newLedger(store);
    assert.ok(!this.#all.has(ledger.id), `id ${ledger.id} was handed out twice`);
    const promises = { ledger, acknowledged: 0, durable: 0 };
    this.#all.set(ledger.id, promises);
    this.#open.push(promises);
  }

  async #append(promises: Promises): Promise<void> {
    const durability = this.#random() < 0.4 ? 'fsync' : 'os';
    const count = promises.ledger.entries.length + 1;
    await promises.ledger.append(this.#below(this.#random() < 0.1 ? 3000 : 300), durability);
    assert.equal(++promises.acknowledged, count, 'appends settled out of order');
    if (durability === 'fsync') promises.durable = Math.max(promises.durable, count);
  }

  async #sync(promises: Promises, close: boolean): Promise<void> {
    const { writer, entries } = promises.ledger;
    const count = entries.length;
    if (close) this.#open = this.#open.filter((other) => other !== promises);
    await (close ? writer.close() : writer.sync());
    promises.durable = Math.max(promises.durable, count);
  }

  async #delete(store: LedgerStore, promises: Promises): Promise<void> {
    this.#open = this.#open.filter((other) => other !== promises);
    promises.deletion = 'asked';
    await store.delete(promises.ledger.id);
    promises.deletion = 'done';
  }

  async #read(store: LedgerStore, promises: Promises): Promise<void> {
    const { id, entries } = promises.ledger;
    const count = promises.recovered ?? promises.acknowledged;
    try {
      assert.deepEqual(await readAll(store, id, count), entries.slice(0, count));
    } catch (error) {
      const deletedMeanwhile = promises.deletion !== undefined && !(error instanceof assert.AssertionError);
      if (!deletedMeanwhile || (error as { code?: string }).code === 'CORRUPT') throw error;
    }
  }

  async #verify(store: LedgerStore): Promise<void> {
    if (this.#powerWasCut) for (const promises of this.#all.values()) promises.acknowledged = promises.durable;
    this.#powerWasCut = false;
    for (const [id, promises] of this.#all) {
      const count = await store.recover(id);
      if (promises.deletion === 'done') assert.equal(count, 0, `deleted ledger ${id} came back`);
      else if (promises.deletion === 'asked' && count === 0) promises.deletion = 'done';
      else {
        assert.ok(count >= promises.acknowledged, `ledger ${id} lost acknowledged entries`);
        assert.equal(count, promises.recovered ?? count, `ledger ${id} changed its length`);
        assert.deepEqual(await readAll(store, id, count), promises.ledger.entries.slice(0, count));
        Object.assign(promises, { recovered: count, deletion: undefined });
      }
    }
  }
}
