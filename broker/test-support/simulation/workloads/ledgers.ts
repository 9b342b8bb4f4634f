import assert from 'node:assert/strict';
import type { LedgerId, LedgerStore } from '../../../../storage/ledger/ledger-store.ts';
import { readAll, TestLedger } from '../../../../storage/ledger/test-support/ledgers.ts';
import type { SimulatedBroker } from '../simulated-broker.ts';
import { codeOf, PromisedEnd, type Workload, type WorkloadOptions } from './workload.ts';

interface Promises {
  readonly ledger: TestLedger;
  readonly count: PromisedEnd;
  /** The first entry that was refused for lack of space. */
  refusedFrom?: number;
  recovered?: number;
  deletion?: 'asked' | 'done';
}

/** Uses the ledger store directly, with both durabilities mixed in each ledger. */
export class LedgerWorkload implements Workload {
  readonly #options: WorkloadOptions;
  readonly #all = new Map<LedgerId, Promises>();
  #store!: LedgerStore;
  #open: Promises[] = [];

  constructor(options: WorkloadOptions) {
    this.#options = options;
  }

  get ids(): LedgerId[] {
    return [...this.#all.keys()];
  }

  async resume({ ledgers }: SimulatedBroker): Promise<void> {
    this.#store = ledgers;
    this.#open = [];
    for (const [id, promises] of this.#all) {
      const count = await ledgers.recover(id);
      if (promises.deletion === 'done') assert.equal(count, 0, `deleted ledger ${id} came back`);
      else if (promises.deletion === 'asked' && count === 0) promises.deletion = 'done';
      else {
        assert.ok(count >= promises.count.value, `ledger ${id} lost acknowledged entries`);
        assert.ok(count <= (promises.refusedFrom ?? count), `ledger ${id} has an entry that was refused`);
        assert.equal(count, promises.recovered ?? count, `ledger ${id} changed its length`);
        await this.#expectEntries(promises, count);
        Object.assign(promises, { recovered: count, deletion: undefined });
      }
    }
  }

  async step(): Promise<void> {
    const { dice } = this.#options;
    const choice = dice.random();
    const open = dice.pick<Promises | undefined>(this.#open);
    const anyLive = (): Promises => dice.pick([...this.#all.values()].filter(({ deletion }) => !deletion));
    if (open === undefined || (choice < 0.1 && this.#open.length < 5)) await this.#create();
    else if (choice < 0.78) await this.#append(open);
    else if (choice < 0.83) await this.#sync(open, choice < 0.8);
    else if (choice < 0.92) await this.#delete(anyLive());
    else await this.#read(anyLive());
  }

  async write(): Promise<void> {
    await this.#append(await this.#create());
  }

  afterPowerCut(): void {
    for (const { count } of this.#all.values()) count.afterPowerCut();
  }

  async erase(): Promise<void> {
    await Promise.all(this.ids.map((id) => this.#store.delete(id)));
  }

  async #create(): Promise<Promises> {
    const { dice } = this.#options;
    const store = this.#store;
    const id = await store.allocateId();
    assert.ok(!this.#all.has(id), `id ${id} was handed out twice`);
    const writer = await store.create(id, { usesReserve: dice.chance(0.3), isCopy: dice.chance(0.3) });
    const promises = { ledger: new TestLedger(id, writer), count: new PromisedEnd() };
    this.#all.set(id, promises);
    this.#open.push(promises);
    return promises;
  }

  async #append(promises: Promises): Promise<void> {
    const { dice, valueBytes } = this.#options;
    const durability = dice.chance(0.3) ? 'fsync' : 'os';
    const entry = promises.ledger.entries.length;
    try {
      await promises.ledger.append(dice.between(0, dice.chance(0.1) ? 4 * valueBytes : 300), durability);
    } catch (error) {
      if (codeOf(error) === 'FULL') promises.refusedFrom ??= entry;
      throw error;
    }
    assert.equal(promises.count.value, entry, 'appends settled out of order');
    promises.count.raise(entry + 1, durability === 'fsync');
  }

  async #sync(promises: Promises, closes: boolean): Promise<void> {
    const { writer, entries } = promises.ledger;
    const count = entries.length;
    if (closes) this.#open = this.#open.filter((other) => other !== promises);
    await (closes ? writer.close() : writer.sync());
    promises.count.raise(closes ? count : Math.min(count, promises.count.value), true);
  }

  async #delete(promises: Promises): Promise<void> {
    this.#open = this.#open.filter((other) => other !== promises);
    promises.deletion = 'asked';
    await this.#store.delete(promises.ledger.id);
    promises.deletion = 'done';
  }

  async #read(promises: Promises): Promise<void> {
    try {
      await this.#expectEntries(promises, promises.recovered ?? promises.count.value);
    } catch (error) {
      const isGone = codeOf(error) === 'NO_SUCH_LEDGER' || error instanceof RangeError;
      if (!isGone || promises.deletion === undefined) throw error;
    }
  }

  async #expectEntries({ ledger }: Promises, count: number): Promise<void> {
    const found = await readAll(this.#store, ledger.id, count);
    const changed = found.findIndex((entry, index) => !ledger.entries[index]?.equals(entry));
    assert.equal(changed, -1, `entry ${changed} of ledger ${ledger.id} has changed`);
  }
}
