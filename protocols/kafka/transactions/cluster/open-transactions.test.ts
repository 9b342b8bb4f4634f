import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { seededRandom } from '../../../../compat-tests/crash/random.ts';
import { Refusal } from '../../refusal.ts';
import { NOT_ADDED } from '../transaction.ts';
import { OpenTransactions } from './open-transactions.ts';

const PRODUCER = { transactionalId: 'id', producerId: 1, producerEpoch: 0 };
const TARGET = { topicId: 'topic', partition: 0 };
const STEPS = 300;

/** One producer, one partition and a network that delays, reorders and repeats. */
class Simulation {
  /** The coordinator's state. */
  serial = 1;
  isDecided = false;
  isCompleted = false;
  /** The serial of the transaction during which the log's open one began. */
  openInLog;
  violations = [];
  counts = { writes: 0, refusals: 0, lateMarkers: 0 };
  inTransit = [];
  open = this.#newOwner();

  write() {
    void Promise.resolve(this.open.admit(PRODUCER, TARGET)).then(async (guard) => {
      await this.#travel();
      if (guard instanceof Refusal || guard()) return this.counts.refusals++;
      if (this.isCompleted) this.violations.push(`a write after transaction ${this.serial} ended`);
      this.openInLog ??= this.serial;
      return this.counts.writes++;
    });
  }

  advance() {
    if (this.isCompleted) Object.assign(this, { serial: this.serial + 1, isCompleted: false });
    else if (this.isDecided) void this.#sendMarker(this.serial);
    else this.isDecided = true;
  }

  move() {
    this.open.close();
    this.open = this.#newOwner();
  }

  async #sendMarker(serial) {
    await this.#travel();
    if (serial < this.serial) this.counts.lateMarkers++;
    const write = async () => {
      if (this.openInLog > serial) this.violations.push(`marker ${serial} ended transaction ${this.openInLog}`);
      this.openInLog = undefined;
    };
    const isTaken = await this.open.end({ serial, marker: PRODUCER, target: TARGET }, write).then(
      () => true,
      () => false,
    );
    await this.#travel();
    if (!isTaken || serial !== this.serial || !this.isDecided) return;
    if (this.openInLog !== undefined) this.violations.push(`transaction ${serial} hangs`);
    Object.assign(this, { isDecided: false, isCompleted: true });
  }

  #travel() {
    return new Promise((arrive) => this.inTransit.push(arrive));
  }

  #newOwner() {
    const ask = async (answer) => {
      await this.#travel();
      const reply = answer();
      await this.#travel();
      return reply;
    };
    return new OpenTransactions({
      verifyWrite: () => ask(() => (this.isDecided || this.isCompleted ? NOT_ADDED : this.serial)),
      isMarkerOwed: ({ serial }) => ask(() => this.isDecided && serial === this.serial),
    });
  }
}

t.test('in any order of events, no transaction hangs or is ended by the marker of another', async (t) => {
  const violations = [];
  const totals = { writes: 0, refusals: 0, lateMarkers: 0 };
  for (let seed = 1; seed <= 100; seed++) {
    const random = seededRandom(seed, 'events');
    const simulation = new Simulation();
    for (let step = 0; step < STEPS; step++) {
      const choice = random(40);
      if (choice < 4) simulation.write();
      else if (choice < 11) simulation.advance();
      else if (choice < 12) simulation.move();
      // Mostly the latest, so that some take very long.
      else simulation.inTransit.splice(random(4) === 0 ? random(simulation.inTransit.length) : -1, 1)[0]?.();
      await nextTurn();
    }
    violations.push(...simulation.violations.map((violation) => `seed ${seed}: ${violation}`));
    for (const [name, count] of Object.entries(simulation.counts)) totals[name] += count;
  }
  t.strictSame(violations, []);
  for (const [name, count] of Object.entries(totals)) t.ok(count > 100, `${count} ${name}`);
});
