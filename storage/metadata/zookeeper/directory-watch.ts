import { calls } from '../../zookeeper/calls.ts';
import type { WatchEvent } from '../../zookeeper/connection.ts';
import type { Session } from '../../zookeeper/session.ts';
import { keyOf, PROBE_NAME } from './layout.ts';
import { readAll } from './read-all.ts';

/**
 * Reports changes to the children of one parent. ZooKeeper does not replay what a persistent watch missed between
 * connections, so this keeps the children's names and the last transaction it heard of, and works out the difference.
 */
export class DirectoryWatch {
  listenerCount = 0;
  /** Settles with the latest `arm`. */
  armed: Promise<void> = Promise.resolve();
  readonly #parent: string;
  readonly #directory: string;
  readonly #notify: (key: string) => void;
  readonly #names = new Set<string>();
  /** Undefined until the names have been read once. */
  #knownUpToZxid: bigint | undefined;
  /** While arming, the names that events have told of, which are newer than any list. */
  #heardOf: Set<string> | undefined;
  #isCurrent = false;
  #isInProbe = false;
  /** Where a watch that could not be set at once has to report from. */
  #missedFromZxid: bigint | undefined;

  constructor(parent: string, directory: string, notify: (key: string) => void) {
    this.#parent = parent;
    this.#directory = directory;
    this.#notify = notify;
  }

  /** Whether no change can be missed from now on. */
  get hasBegun(): boolean {
    return this.#knownUpToZxid !== undefined;
  }

  hear(type: WatchEvent['type'], name: string): void {
    if (name === PROBE_NAME) this.#isInProbe = type === 'created';
    else if (!this.#isInProbe) {
      if (type === 'deleted') this.#names.delete(name);
      else this.#names.add(name);
      this.#heardOf?.add(name);
      this.#notify(keyOf(this.#parent, name));
    }
  }

  /** Called when there is no connection to be watching on. */
  suspend(lastZxid: bigint): void {
    if (this.#isCurrent) this.#knownUpToZxid = lastZxid;
    if (!this.hasBegun) this.#missedFromZxid ??= lastZxid;
    this.#isCurrent = false;
    this.#isInProbe = false;
    this.#heardOf = undefined;
  }

  /** Sets the watch on the session's present connection, and reports what was missed. */
  arm(session: Session): Promise<void> {
    this.armed = this.#arm(session);
    return this.armed;
  }

  async #arm(session: Session): Promise<void> {
    const heardOf = new Set<string>();
    this.#heardOf = heardOf;
    const [, stat] = await Promise.all([
      session.send(calls.watchTree(this.#directory)),
      session.read(calls.stat(this.#directory)),
    ]);
    const known = this.#knownUpToZxid;
    const isSame = stat && known !== undefined && stat.dataChangedZxid <= known && stat.childrenChangedZxid <= known;
    if (!isSame) await this.#compare(session, heardOf);
    if (this.#heardOf !== heardOf) return;
    this.#heardOf = undefined;
    this.#knownUpToZxid = session.lastZxid;
    this.#isCurrent = true;
  }

  async #compare(session: Session, heardOf: ReadonlySet<string>): Promise<void> {
    const listed = new Set(await session.read(calls.children(this.#directory)));
    if (this.#heardOf !== heardOf) return;
    for (const name of this.#names) {
      if (listed.has(name) || heardOf.has(name)) continue;
      this.#names.delete(name);
      this.#notify(keyOf(this.#parent, name));
    }
    for (const name of listed) if (!heardOf.has(name)) this.#names.add(name);
    const since = this.#knownUpToZxid ?? this.#missedFromZxid;
    if (since === undefined) return;
    await readAll(listed, async (name) => {
      if (this.#heardOf !== heardOf) return;
      const stat = await session.read(calls.stat(`${this.#directory}/${name}`));
      if (stat !== undefined && stat.dataChangedZxid > since) this.#notify(keyOf(this.#parent, name));
    });
  }
}
