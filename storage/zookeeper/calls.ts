import jute, { type Decodable, type Encodable, type StatRecord } from 'node-zookeeper-client/lib/jute/index.js';
import { type CreateMode, type ZNode, ZooKeeperError, type ZooKeeperErrorCode } from './zookeeper.ts';

/** A server drops the connection for a request of 1 MiB, and the transaction that it makes of one is a little longer. */
export const MAX_REQUEST_BYTES = 1_000_000;
export const ANY_VERSION = -1;

/** One request, and how to read its reply. */
export interface Call<Result> {
  readonly type: number;
  /** For messages. */
  readonly name: string;
  readonly payload: Encodable | null;
  /** A follower answers a read by itself, even when it is cut off from the leader. */
  readonly isRead?: boolean;
  /** Given the bytes after the header, before any later reply or event is handled. */
  readonly decode: (body: Buffer) => Result;
}

export interface Stat {
  readonly version: number;
  readonly childCount: number;
  readonly dataChangedZxid: bigint;
  readonly childrenChangedZxid: bigint;
  /** The session of an ephemeral node. */
  readonly owner: bigint | undefined;
}

export type Operation =
  | { readonly type: 'create'; readonly path: string; readonly data: Buffer; readonly mode: CreateMode }
  | { readonly type: 'set'; readonly path: string; readonly data: Buffer; readonly version: number }
  | { readonly type: 'delete' | 'check'; readonly path: string; readonly version: number };

const { protocol } = jute;
const TYPES = { create: 1, delete: 2, set: 5, check: 13 } as const;
const FLAGS: Record<CreateMode, number> = { persistent: 0, ephemeral: 1, 'ephemeral-sequential': 3 };
const OPEN_ACL = new jute.data.ACL(0b11111, new jute.data.Id('world', 'anyone'));
const PERSISTENT_RECURSIVE = 1;
const ANY_WATCHER = 3;
/** What a multi reports for the operations after the one that failed. */
const NOT_TRIED = -2;

const ERRORS = new Map<number, [ZooKeeperErrorCode, string]>([
  [-4, ['UNREACHABLE', 'the connection was lost']],
  [-6, ['REFUSED', 'the server does not know this call; ZooKeeper 3.6 or later is needed']],
  [-7, ['UNREACHABLE', 'the server timed out']],
  [-8, ['REFUSED', 'the path or another argument is not valid']],
  [-101, ['NO_NODE', 'there is no such node']],
  [-102, ['REFUSED', "the node's access rules forbid it"]],
  [-103, ['BAD_VERSION', 'the node has another version']],
  [-110, ['NODE_EXISTS', 'the node exists']],
  [-111, ['NOT_EMPTY', 'the node has children']],
  [-112, ['UNREACHABLE', 'the session has expired']],
  [-118, ['UNREACHABLE', 'the session has moved to another server']],
  [-124, ['REFUSED', 'the server requires authentication']],
  [-125, ['REFUSED', 'a quota is used up']],
  [-127, ['UNREACHABLE', 'the server is overloaded']],
]);

export function errorOf(number: number, callName: string): ZooKeeperError {
  const [code, reason] = ERRORS.get(number) ?? ['REFUSED', `error ${number}`];
  return new ZooKeeperError(code, `ZooKeeper failed to ${callName}: ${reason}`);
}

export function decodeRecord<Fields extends Decodable>(Record: new () => Fields, bytes: Buffer): Fields {
  const record = new Record();
  record.deserialize(bytes, 0);
  return record;
}

function statOf(record: StatRecord): Stat {
  return {
    version: record.version,
    childCount: record.numChildren,
    dataChangedZxid: record.mzxid.readBigInt64BE(),
    childrenChangedZxid: record.pzxid.readBigInt64BE(),
    owner: record.ephemeralOwner.readBigUInt64BE() || undefined,
  };
}

function withoutResult(type: number, name: string, payload: Encodable | null): Call<void> {
  return { type, name, payload, decode: () => undefined };
}

function multi(operations: readonly Operation[]): Call<void> {
  const records = operations.map((operation) => ({
    ...operation,
    type: TYPES[operation.type],
    ...(operation.type === 'create' && { mode: FLAGS[operation.mode], acls: [{ toRecord: () => OPEN_ACL }] }),
  }));
  const decode = (body: Buffer): void => {
    for (const [index, { err }] of decodeRecord(jute.TransactionResponse, body).results.entries()) {
      if (err && err !== NOT_TRIED) throw errorOf(err, `${operations[index]?.type} ${operations[index]?.path}`);
    }
  };
  return { type: 14, name: 'apply a transaction', payload: new jute.TransactionRequest(records), decode };
}

/** The library has no records for `sync` and the persistent watches, so those borrow ones that have the same fields. */
export const calls = {
  create: (path: string, data: Buffer, mode: CreateMode): Call<string> => ({
    type: TYPES.create,
    name: `create ${path}`,
    payload: new protocol.CreateRequest(path, data, [OPEN_ACL], FLAGS[mode]),
    decode: (body) => decodeRecord(protocol.CreateResponse, body).path,
  }),
  delete: (path: string, version: number): Call<void> =>
    withoutResult(TYPES.delete, `delete ${path}`, new protocol.DeleteRequest(path, version)),
  set: (path: string, data: Buffer, version: number): Call<number> => ({
    type: TYPES.set,
    name: `set ${path}`,
    payload: new protocol.SetDataRequest(path, data, version),
    decode: (body) => decodeRecord(protocol.SetDataResponse, body).stat.version,
  }),
  stat: (path: string): Call<Stat> => ({
    type: 3,
    name: `look for ${path}`,
    isRead: true,
    payload: new protocol.ExistsRequest(path, false),
    decode: (body) => statOf(decodeRecord(protocol.ExistsResponse, body).stat),
  }),
  get: (path: string): Call<ZNode> => ({
    type: 4,
    name: `read ${path}`,
    isRead: true,
    payload: new protocol.GetDataRequest(path, false),
    decode: (body) => {
      const { data, stat } = decodeRecord(protocol.GetDataResponse, body);
      return { data: data ?? Buffer.alloc(0), version: stat.version };
    },
  }),
  /** With `onWatching`, sets a one-shot watch and calls back before it can fire. */
  children: (path: string, onWatching?: () => void): Call<string[]> => ({
    type: 12,
    name: `list ${path}`,
    isRead: true,
    payload: new protocol.GetChildren2Request(path, onWatching !== undefined),
    decode: (body) => {
      onWatching?.();
      return decodeRecord(protocol.GetChildren2Response, body).children;
    },
  }),
  multi,
  sync: (): Call<void> => withoutResult(9, 'sync', new protocol.GetACLRequest('/')),
  /** Reports every change at or below `path`, which need not exist, for as long as the connection lasts. */
  watchTree: (path: string): Call<void> => ({
    ...withoutResult(106, `watch ${path}`, new protocol.DeleteRequest(path, PERSISTENT_RECURSIVE)),
    isRead: true,
  }),
  unwatch: (path: string): Call<void> => ({
    ...withoutResult(18, `stop watching ${path}`, new protocol.DeleteRequest(path, ANY_WATCHER)),
    isRead: true,
  }),
  closeSession: (): Call<void> => withoutResult(-11, 'close the session', null),
};
