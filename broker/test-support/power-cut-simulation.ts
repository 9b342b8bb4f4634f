import assert from 'node:assert/strict';
import { StorageError } from '../../storage/errors.ts';
import { seededRandom } from '../../storage/ledger/test-support/simulated-disk.ts';
import { SimulatedMachine } from '../../storage/ledger/test-support/simulated-machine.ts';
import { MemoryMetadataStore } from '../../storage/metadata/memory/memory-metadata-store.ts';
import { Storage } from '../../storage/storage.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { singleNodeOwnership } from '../ownership.ts';
import { PrivateQueueRegistry } from '../queues/private-queue-registry.ts';
import { QueueWorkload, StateWorkload, TopicWorkload } from './power-cut-workloads.ts';

const LIVES = 6;
const MAX_STEPS_PER_LIFE = 120;

/**
 * Runs a topic, a state log and two queues on the real local store through kills and power cuts, some of them during
 * recovery, and throws if a promise is broken. The same seed gives the same run.
 */
export function simulatePowerCuts(seed, skipSync = undefined) {
  return new Simulation(seed, skipSync).run();
}

class Simulation {
  #below;
  #machine;
  #options;
  #metadata = new MemoryMetadataStore();
  #queues = [new QueueWorkload(true), new QueueWorkload(false)];
  #workloads = [new TopicWorkload(), new StateWorkload(), ...this.#queues];
  /** The workloads that have not yet seen what a power cut in `os` mode left. */
  #lossy = new Set();
  #life;
  #unexpected;

  constructor(seed, skipSync) {
    const random = seededRandom(-seed);
    this.#below = (limit) => Math.floor(random() * limit);
    const maxEntryBytes = seed % 4 === 0 ? 5000 : 1 << 20;
    this.#machine = new SimulatedMachine({ fileBytes: 100_000, bufferBytes: 200_000, maxEntryBytes }, seed);
    if (skipSync) this.#machine.disk.skipSync = skipSync;
    this.#machine.disk.intercept = ({ name }) => name === 'read' || this.#countDown(1);
    this.#options = { durability: seed % 3 === 0 ? 'os' : 'fsync', cacheBytes: (seed % 2) * 100_000 };
  }

  async run() {
    for (let life = 0; life < LIVES; life++) {
      this.#life = { dead: false, callsLeft: this.#below(this.#below(5) === 0 ? 60 : 1200) };
      await this.#live().catch((error) => this.#noteFailure(error));
      if (!this.#life.dead) this.#crash();
      await this.#machine.settle();
      if (this.#unexpected) throw this.#unexpected;
    }
    this.#life = { dead: false, callsLeft: Number.POSITIVE_INFINITY };
    await this.#expectNoOrphans(await this.#start());
  }

  async #live() {
    const broker = await this.#start();
    const steps = [];
    for (let step = 0; step < MAX_STEPS_PER_LIFE && !this.#life.dead; step++) {
      const workload = this.#workloads[this.#below(this.#workloads.length)];
      steps.push(workload.step(this.#below).catch((error) => this.#noteFailure(error)));
      for (let turns = this.#below(100); turns > 0; turns--) await undefined;
      if (this.#below(4) === 0) await this.#machine.settle();
      if (this.#below(8) > 0) continue;
      broker.clock.advance(1000);
      this.#machine.clock.advance(1000);
    }
    // Whether or not the disk has gone, nothing may be left hanging.
    await Promise.all(steps);
    if (this.#below(2) === 0) await broker.close();
  }

  async #start() {
    const { logger } = this.#machine;
    const clock = new ManualClock();
    const ledgers = await this.#machine.open();
    const storage = await Storage.open(
      { ledgers, metadata: this.#connectMetadata(this.#life) },
      {
        ...this.#options,
        transientBytes: 50_000,
        inFlight: { reserve() {}, release() {} },
        messageClock: clock,
        livenessClock: clock,
        logger,
      },
    );
    const queues = new PrivateQueueRegistry(storage, singleNodeOwnership('cluster', 1), clock, logger);
    const close = async () => {
      await queues.close();
      await storage.close();
      await ledgers.close();
    };
    const broker = { storage, queues, clock, close };
    for (const workload of this.#workloads) await workload.resume(broker, this.#lossy.delete(workload));
    return broker;
  }

  /** A commit takes a while and is atomic. A crash may come just before it or just after. */
  #connectMetadata(life) {
    const metadata = this.#metadata;
    const pass = () => {
      if (!life.dead) this.#countDown(4);
      if (life.dead) throw new StorageError('WRITE_FAILED', 'the process has crashed');
    };
    let previous = Promise.resolve();
    const commit = async (writes) => {
      for (let turns = this.#below(60); turns > 0; turns--) await undefined;
      pass();
      await metadata.commit(writes);
      pass();
    };
    return {
      get: (key) => metadata.get(key),
      list: (parent) => metadata.list(parent),
      commit: (writes) => {
        const committing = previous.then(() => commit(writes));
        previous = committing.catch(() => {});
        return committing;
      },
    };
  }

  #countDown(weight) {
    this.#life.callsLeft -= weight;
    if (this.#life.callsLeft < 0) this.#crash();
  }

  #crash() {
    this.#life.dead = true;
    if (this.#below(4) === 0) {
      this.#machine.disk.killProcess();
      return;
    }
    this.#machine.disk.cutPower();
    if (this.#options.durability === 'os') this.#lossy = new Set(this.#workloads);
  }

  /** A crash excuses a failed call, but never a wrong answer or a claim of corruption. */
  #noteFailure(error) {
    if (!this.#life.dead || !['EIO', 'WRITE_FAILED', 'FULL'].includes(error.code)) this.#unexpected ??= error;
  }

  async #expectNoOrphans({ storage, queues, close }) {
    await queues.delete(this.#queues.map(({ identity }) => identity));
    await this.#machine.passSeconds(1);
    await Promise.all(['topic', 'state-test-0', 'state-cursors-0'].map((id) => storage.logs.delete(id)));
    await this.#machine.passSeconds(8);
    assert.deepEqual(this.#machine.disk.paths('.ledgers'), []);
    for (const key of ['logs', 'unowned-ledgers', 'deleted-logs']) assert.deepEqual(await this.#metadata.list(key), []);
    await close();
  }
}
