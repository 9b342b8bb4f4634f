import { ANY_VERSION, type Operation, type Stat } from '../../zookeeper/calls.ts';
import { type Change, parentOf, planChanges } from '../changes.ts';
import { ABSENT, type MetadataWrite } from '../metadata-store.ts';
import { type Layout, NO_BYTES, PROBE_NAME } from './layout.ts';

/** More could not fit in one request. */
const MAX_VERSION_STEPS = 32_768;

/** The nodes that a group of commits involves, by path, as they were just read. Missing ones are left out. */
export type Snapshot = ReadonlyMap<string, Stat>;

interface Touch {
  /** Undefined if the key is only relied on. */
  change?: Change;
  /** Whether the outcome depends on the version that was read. */
  isConditional: boolean;
}

const create = (path: string): Operation => ({ type: 'create', path, data: NO_BYTES, mode: 'persistent' });
const remove = (path: string, version = ANY_VERSION): Operation => ({ type: 'delete', path, version });

/**
 * Turns commits into one multi. Their outcomes are decided here, against a snapshot, and the multi is made to fail if
 * anything that they rely on has changed since.
 */
export class Transaction {
  readonly #layout: Layout;
  readonly #snapshot: Snapshot;
  readonly #sessionId: bigint;
  readonly #byParent = new Map<string, Map<string, Touch>>();

  constructor(layout: Layout, snapshot: Snapshot, sessionId: bigint) {
    this.#layout = layout;
    this.#snapshot = snapshot;
    this.#sessionId = sessionId;
  }

  /** Throws `VERSION_CONFLICT`, and then leaves the transaction as it was. */
  add(writes: readonly MetadataWrite[]): void {
    const changes = planChanges(writes, (key) => this.#versionOf(key));
    for (const { key, ifVersion } of writes) {
      const touches = this.#byParent.get(parentOf(key)) ?? new Map<string, Touch>();
      const touch = touches.get(key) ?? { isConditional: false };
      this.#byParent.set(parentOf(key), touches.set(key, touch));
      touch.isConditional ||= ifVersion !== undefined;
      if (changes.has(key)) touch.change = changes.get(key);
    }
  }

  operations(): Operation[] {
    return [...this.#byParent].flatMap(([parent, touches]) => this.#operationsIn(parent, touches));
  }

  #versionOf(key: string): number {
    const change = this.#byParent.get(parentOf(key))?.get(key)?.change;
    if (change !== undefined) return change?.version ?? ABSENT;
    const stat = this.#snapshot.get(this.#layout.pathOf(key));
    return stat === undefined ? ABSENT : stat.version + 1;
  }

  #operationsIn(parent: string, touches: ReadonlyMap<string, Touch>): Operation[] {
    const directory = this.#layout.directoryOf(parent);
    const directoryStat = this.#snapshot.get(directory);
    const probes: Operation[] = [];
    const writes: Operation[] = [];
    let childCount = directoryStat?.childCount ?? 0;
    for (const [key, touch] of touches) {
      const path = this.#layout.pathOf(key);
      const stat = this.#snapshot.get(path);
      // ZooKeeper cannot check that a node is missing, but it refuses to create one that is there.
      if (stat === undefined && !touch.change) probes.push(create(path), remove(path));
      else writes.push(...this.#operationsOn(path, stat, touch));
      if (touch.change !== undefined) childCount += Number(touch.change !== null) - Number(stat !== undefined);
    }
    const marker = `${directory}/${PROBE_NAME}`;
    const body = probes.length === 0 ? writes : [create(marker), ...probes, remove(marker), ...writes];
    const isChanged = writes.some(({ type }) => type !== 'check');
    // Top-level parents are few, and brokers that share one would race to remove it.
    if (childCount === 0 && parent.includes('/')) body.push(remove(directory));
    // Lets a watcher that was away see from the directory alone whether any value has changed.
    else if (isChanged) body.push({ type: 'set', path: directory, data: NO_BYTES, version: ANY_VERSION });
    return directoryStat === undefined ? [create(directory), ...body] : body;
  }

  #operationsOn(path: string, stat: Stat | undefined, { change, isConditional }: Touch): Operation[] {
    const guard = isConditional && stat !== undefined ? stat.version : ANY_VERSION;
    if (change === undefined) return [{ type: 'check', path, version: guard }];
    if (change === null) return [remove(path, guard)];
    const version = change.version - 1;
    const owner = change.ephemeral ? this.#sessionId : undefined;
    if (stat !== undefined && stat.owner === owner && stat.version < version) {
      return steps(path, change.value, version - stat.version, guard);
    }
    // A node cannot change its kind or its owner, so it is made anew and brought up to the key's version.
    const mode = change.ephemeral ? 'ephemeral' : 'persistent';
    return [
      ...(stat === undefined ? [] : [remove(path, stat.version)]),
      { type: 'create', path, data: version === 0 ? change.value : NO_BYTES, mode },
      ...steps(path, change.value, version, ANY_VERSION),
    ];
  }
}

/** Raises a node's version by `count`, leaving `value` in it. */
function steps(path: string, value: Buffer, count: number, guard: number): Operation[] {
  if (count > MAX_VERSION_STEPS) throw new RangeError(`a commit cannot raise the version of ${path} by ${count}`);
  return Array.from({ length: count }, (_, index) => ({
    type: 'set',
    path,
    data: index === count - 1 ? value : NO_BYTES,
    version: index === 0 ? guard : ANY_VERSION,
  }));
}
