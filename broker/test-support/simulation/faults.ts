import type { Dice } from '../../../storage/ledger/bookkeeper/test-support/dice.ts';
import { type DiskCall, type SimulatedDisk, systemError } from '../../../storage/ledger/test-support/simulated-disk.ts';

/** Faults are aimed at these, so that the rare steps are struck as often as the common ones. */
export const TARGETS = [
  ...['open', 'read', 'write', 'sync', 'rename', 'truncate', 'remove'].map((name) => `${name} /journal/N.journal`),
  ...['open', 'read', 'write', 'sync', 'link', 'remove'].map((name) => `${name} /ledgers/N.ledgers`),
  'write /ledgers/checkpoint.new',
  'sync /ledgers/checkpoint.new',
  'rename /ledgers/checkpoint',
  'syncDirectory /ledgers',
  'syncDirectory /journal',
  'commit metadata',
];

const CALLS_TO_CREATE_STORE = 30;
const NEVER = Number.POSITIVE_INFINITY;

export interface FaultOptions {
  readonly disk: SimulatedDisk;
  readonly dice: Dice;
  readonly targets: readonly string[];
  /** About how much a few steps write. */
  readonly spaceBytes: number;
}

/** What goes wrong in one life of the process, from its start to its crash. Time is counted in calls to the disk. */
export class Faults {
  phase: 'recovering' | 'running' | 'stopping' | 'stopped' = 'recovering';
  crash: 'kill' | 'power cut' | undefined;
  /** It crashes as soon as it has started. */
  isBrief = false;
  hasFailedCall = false;
  hasFailedSync = false;
  wasFull: boolean;
  readonly #options: FaultOptions;
  #sparesRecovery = false;
  #calls = 0;
  #crashAt = NEVER;
  #fillAt = NEVER;
  #freeAt = NEVER;
  #aim: { readonly target: string; callsLeft: number } | undefined;

  constructor(options: FaultOptions) {
    this.#options = options;
    this.wasFull = options.disk.isLimited;
    options.disk.intercept = (call) => this.#onCall(call);
  }

  plan(lastLife: Faults | undefined): void {
    const { dice, disk, targets } = this.#options;
    if (disk.paths('checkpoint').length === 0 && dice.chance(0.7)) {
      this.#crashAt = dice.between(1, CALLS_TO_CREATE_STORE);
      return;
    }
    // What a kill left in the cache is at risk only until the next sync.
    this.isBrief = dice.chance(lastLife?.crash === 'kill' ? 0.5 : 0.05);
    this.#sparesRecovery = dice.chance(0.7);
    if (dice.chance(0.3)) this.#crashAt = dice.between(1, dice.pick([40, 300]));
    if (dice.chance(0.7)) this.#aim = { target: dice.pick(targets), callsLeft: dice.between(0, dice.pick([0, 2, 10])) };
    if (dice.chance(0.25)) this.#fillAt = dice.between(1, 300);
    if (dice.chance(0.5)) this.#freeAt = (this.#fillAt === NEVER ? 0 : this.#fillAt) + dice.between(1, 200);
  }

  /** No more faults, and the disk has room. */
  relent(): void {
    [this.#crashAt, this.#fillAt, this.#aim] = [NEVER, NEVER, undefined];
    this.#options.disk.freeAll();
  }

  beginStopping(): void {
    const { dice } = this.#options;
    this.phase = 'stopping';
    if (dice.chance(0.5)) this.#crashAt = this.#calls + dice.between(1, 10);
  }

  /** A fault excuses a failed call, but never a wrong answer or a claim of corruption. */
  excuses(error: unknown): boolean {
    const { code } = error as { code?: string };
    const isBroken = this.crash !== undefined || this.hasFailedCall;
    // Transient queues are `FULL` whenever they cannot spill.
    return code === 'FULL' ? this.wasFull || isBroken : isBroken && (code === 'EIO' || code === 'WRITE_FAILED');
  }

  /** Just before a commit takes effect, and just after. */
  onCommit(): void {
    if (!this.crash && !this.#isSpared && this.#isStruck('commit metadata')) this.crashNow();
  }

  crashNow(): void {
    if (this.crash) return;
    const { disk, dice } = this.#options;
    this.crash = dice.chance(0.35) ? 'kill' : 'power cut';
    if (this.phase === 'stopped') disk.tally.add('clean stop');
    else for (const name of ['crash', this.crash, `crash while ${this.phase}`]) disk.tally.add(name);
    if (this.crash === 'kill') disk.killProcess();
    else disk.cutPower();
  }

  /** Or most lives would end before they had done any work. */
  get #isSpared(): boolean {
    return this.#sparesRecovery && this.phase === 'recovering';
  }

  #onCall({ name, path }: DiskCall): void {
    const { disk, dice } = this.#options;
    if (this.#isSpared) return;
    this.#calls++;
    if (this.#calls >= this.#fillAt && this.phase !== 'recovering') this.#fill();
    if (this.#calls === this.#freeAt) disk.freeAll();
    const isStruck = this.#aim?.target.startsWith(name) && this.#isStruck(`${name} ${path.replace(/\d+/, 'N')}`);
    if (this.#calls >= this.#crashAt || (isStruck && dice.chance(0.6))) this.crashNow();
    else if (isStruck) this.#fail({ name, path });
  }

  #fail({ name, path }: DiskCall): never {
    const { disk, dice } = this.#options;
    const isSync = name.startsWith('sync');
    this.hasFailedCall = true;
    this.hasFailedSync ||= isSync;
    disk.tally.add(isSync ? 'failed sync' : 'EIO');
    throw systemError(isSync && this.phase === 'running' && dice.chance(0.3) ? 'ENOSPC' : 'EIO', `${name} ${path}`);
  }

  #isStruck(target: string): boolean {
    if (this.#aim?.target !== target || this.#aim.callsLeft-- > 0) return false;
    this.#aim = undefined;
    this.#options.disk.tally.add(`struck ${target}`);
    return true;
  }

  /** Another program may go on taking whatever is given up. */
  #fill(): void {
    const { disk, dice, spaceBytes } = this.#options;
    this.wasFull = true;
    this.#fillAt = dice.chance(0.5) ? this.#calls + dice.between(1, 30) : NEVER;
    disk.leaveFree(dice.between(0, dice.pick([0, spaceBytes])), dice.pick(['/ledgers', '/journal']));
  }
}
