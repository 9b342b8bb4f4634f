/** The library's record layer, for which its published types have no declarations. A `long` is 8 big-endian bytes. */
declare module 'node-zookeeper-client/lib/jute/index.js' {
  export interface Encodable {
    byteLength(): number;
  }

  export interface Decodable {
    /** Returns the number of bytes read. */
    deserialize(buffer: Buffer, offset: number): number;
  }

  export interface StatRecord {
    readonly version: number;
    readonly numChildren: number;
    readonly mzxid: Buffer;
    readonly pzxid: Buffer;
    readonly ephemeralOwner: Buffer;
  }

  type Outgoing<Fields extends unknown[]> = new (...fields: Fields) => Encodable;
  type Incoming<Fields> = new () => Decodable & Readonly<Fields>;

  const jute: {
    Request: new (header: Encodable | null, payload: Encodable | null) => { toBuffer(): Buffer };
    TransactionRequest: Outgoing<[operations: readonly object[]]>;
    TransactionResponse: Incoming<{ results: { err?: number }[] }>;
    data: {
      Id: Outgoing<[scheme: string, id: string]>;
      ACL: Outgoing<[permissions: number, id: Encodable]>;
    };
    protocol: {
      ConnectRequest: Outgoing<[version: number, lastZxid: Buffer, timeoutMs: number, id: Buffer, password: Buffer]>;
      ConnectResponse: Incoming<{ timeOut: number; sessionId: Buffer; passwd: Buffer }>;
      RequestHeader: Outgoing<[xid: number, type: number]>;
      ReplyHeader: Incoming<{ xid: number; zxid: Buffer; err: number }>;
      WatcherEvent: Incoming<{ type: number; path: string }>;
      CreateRequest: Outgoing<[path: string, data: Buffer, acl: Encodable[], flags: number]>;
      CreateResponse: Incoming<{ path: string }>;
      DeleteRequest: Outgoing<[path: string, version: number]>;
      ExistsRequest: Outgoing<[path: string, watch: boolean]>;
      ExistsResponse: Incoming<{ stat: StatRecord }>;
      GetACLRequest: Outgoing<[path: string]>;
      GetChildren2Request: Outgoing<[path: string, watch: boolean]>;
      GetChildren2Response: Incoming<{ children: string[] }>;
      GetDataRequest: Outgoing<[path: string, watch: boolean]>;
      GetDataResponse: Incoming<{ data: Buffer | undefined; stat: StatRecord }>;
      SetDataRequest: Outgoing<[path: string, data: Buffer, version: number]>;
      SetDataResponse: Incoming<{ stat: StatRecord }>;
    };
  };
  export default jute;
}
