import { StorageError } from '../../errors.ts';
import { calls, type Operation } from '../../zookeeper/calls.ts';
import type { Session } from '../../zookeeper/session.ts';
import { isZooKeeperError } from '../../zookeeper/zookeeper.ts';
import { type Layout, unlessExisting } from './layout.ts';

/** A node's version has 31 bits, which a busy session would use up in some weeks. */
const USES_PER_NODE = 2 ** 30;
const APPLIED = Buffer.from('applied');
const CANCELLED = Buffer.from('cancelled');

/**
 * Sends a session's transactions, one at a time, and learns the outcome of one whose reply is lost. Each also sets an
 * ephemeral node, on condition of its version. After a lost reply the same version is claimed for "cancelled": only one
 * of the two can win, even if the transaction is still on its way, and the node then says which did.
 */
export class Receipt {
  readonly #session: Session;
  readonly #layout: Layout;
  #generation = 0;
  #version = 0;

  constructor(session: Session, layout: Layout) {
    this.#session = session;
    this.#layout = layout;
  }

  /** Vanishes together with the session's other ephemeral nodes. */
  get path(): string {
    return `${this.#layout.receipts}/${this.#session.id.toString(16)}-${this.#generation}`;
  }

  async create(): Promise<void> {
    await this.#session.retrying(calls.create(this.path, CANCELLED, 'ephemeral')).catch(unlessExisting);
  }

  /** Resolves to false if the connection was lost and the operations never will be applied. */
  async apply(operations: readonly Operation[]): Promise<boolean> {
    if (this.#version >= USES_PER_NODE) {
      this.#generation++;
      await this.create();
      this.#version = 0;
    }
    const claim: Operation = { type: 'set', path: this.path, data: APPLIED, version: this.#version };
    try {
      await this.#session.send(calls.multi([claim, ...operations]));
    } catch (error) {
      if (isZooKeeperError(error, 'UNREACHABLE')) return this.#findOutcome();
      throw error;
    }
    this.#version++;
    return true;
  }

  async #findOutcome(): Promise<boolean> {
    const session = this.#session;
    try {
      await session.retrying(calls.set(this.path, CANCELLED, this.#version)).catch((error) => {
        if (!isZooKeeperError(error, 'BAD_VERSION')) throw error;
      });
      const { data, version } = await session.retrying(calls.get(this.path));
      this.#version = version;
      return data.equals(APPLIED);
    } catch (cause) {
      // Only the end of the session makes sure that the transaction cannot land after a later one.
      session.abandon('the outcome of a transaction could not be found out');
      const message = 'the ZooKeeper session was lost during a metadata commit, which may have been applied';
      throw new StorageError('WRITE_FAILED', message, { cause });
    }
  }
}
