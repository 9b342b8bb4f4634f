export type ZooKeeperErrorCode =
  | 'NO_NODE'
  | 'NODE_EXISTS'
  | 'BAD_VERSION'
  | 'NOT_EMPTY'
  /** The connection or the session was lost, or the deadline passed. A write may or may not have been applied. */
  | 'UNREACHABLE'
  /** The server refused for another reason, such as its access rules. */
  | 'REFUSED';

export class ZooKeeperError extends Error {
  override readonly name = 'ZooKeeperError';
  readonly code: ZooKeeperErrorCode;

  constructor(code: ZooKeeperErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function isZooKeeperError(error: unknown, code: ZooKeeperErrorCode): error is ZooKeeperError {
  return error instanceof ZooKeeperError && error.code === code;
}

export interface ZNode {
  readonly data: Buffer;
  /** ZooKeeper's own: 0 when created. */
  readonly version: number;
}

export type CreateMode = 'persistent' | 'ephemeral' | 'ephemeral-sequential';

/** Called at most once: after a change, or when the connection that it was set on is lost. */
export type ZooKeeperWatcher = () => void;

/** Plain ZooKeeper calls on absolute paths. Each ends by a deadline, and fails with a `ZooKeeperError`. */
export interface ZooKeeper {
  /** Undefined if there is no such node. */
  get(path: string): Promise<ZNode | undefined>;
  /** Names, in no order. Undefined if there is no such node, and then no watcher is set. */
  children(path: string, watcher?: ZooKeeperWatcher): Promise<string[] | undefined>;
  /** Resolves to the path that was created. The parent must exist. */
  create(path: string, data: Buffer, mode?: CreateMode): Promise<string>;
  /** Resolves to the new version. */
  set(path: string, data: Buffer, ifVersion: number): Promise<number>;
  delete(path: string, ifVersion?: number): Promise<void>;
  /** Makes later reads see every write that any client had completed before this call. */
  sync(): Promise<void>;
}
