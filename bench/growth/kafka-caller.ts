// Kafka requests that each name many topics of one partition.
import { int8, int16, int32, int64, range, readCounter, sized } from '../load/bytes.ts';
import { request, text } from '../load/kafka-wire.ts';
import { RawConnection } from '../load/raw-connection.ts';

const PRODUCE = { key: 0, version: 7 };
const FETCH = { key: 1, version: 4 };
const CREATE_TOPICS = { key: 19, version: 2 };
const ACKS_ALL = int16(-1);
const TIMEOUT_MS = int32(30_000);
const ONLY_PARTITION = [int32(1), int32(0)];
const MAX_RESPONSE_BYTES = 1024 * 1024;
const NEVER_SILENT = 0;

/** A connection with one request at a time. Each method rejects if any topic answers with an error. */
export class KafkaCaller {
  readonly #connection: RawConnection;
  #onResponse: (response: Buffer) => void = () => {};

  /** A caller that is held open while idle has `silenceMs` of 0, and can do with a small buffer. */
  constructor(endpoint: string, maxResponseBytes = MAX_RESPONSE_BYTES, silenceMs?: number) {
    const parse = (bytes: Buffer): number => {
      if (bytes.length < 4 || bytes.length < 4 + bytes.readUInt32BE(0)) return 0;
      this.#onResponse(Buffer.from(bytes.subarray(4)));
      return bytes.length;
    };
    this.#connection = new RawConnection(endpoint, maxResponseBytes, parse, silenceMs);
  }

  static idle(endpoint: string): KafkaCaller {
    return new KafkaCaller(endpoint, 0, NEVER_SILENT);
  }

  static async lend<T>(endpoint: string, use: (caller: KafkaCaller) => Promise<T>): Promise<T> {
    const caller = new KafkaCaller(endpoint);
    return use(caller).finally(() => caller.close());
  }

  async createTopics(names: string[]): Promise<void> {
    const [onePartition, oneReplica, none, validateOnly] = [int32(1), int16(1), int32(0), int8(0)];
    const topics = names.flatMap((name) => [text(name), onePartition, oneReplica, none, none]);
    const response = await this.#call(CREATE_TOPICS, [int32(names.length), ...topics, TIMEOUT_MS, validateOnly]);
    // The error code, and a message that is null.
    readTopics(response, 8, names, (at) => ({ errorCode: response.readInt16BE(at), end: at + 4, result: undefined }));
  }

  /** Resolves to the offset of each batch. */
  async produce(names: string[], batches: Buffer[]): Promise<number[]> {
    const topics = names.flatMap((name, index) => [text(name), ...ONLY_PARTITION, sized(batches[index] as Buffer)]);
    const noTransaction = int16(-1);
    const response = await this.#call(PRODUCE, [noTransaction, ACKS_ALL, TIMEOUT_MS, int32(names.length), ...topics]);
    return readTopics(response, 4, names, (at) => ({
      errorCode: response.readInt16BE(at + 8),
      end: at + 34,
      result: readCounter(response, at + 10),
    }));
  }

  /** Resolves to the batches of each topic from its start, which together must fit one response. */
  async fetch(names: string[]): Promise<Buffer[]> {
    const [consumer, maxWaitMs, minBytes, readUncommitted] = [int32(-1), int32(0), int32(1), int8(0)];
    const [fromStart, maxBytes] = [int64(0), int32(MAX_RESPONSE_BYTES / 2)];
    const topics = names.flatMap((name) => [text(name), ...ONLY_PARTITION, fromStart, maxBytes]);
    const head = [consumer, maxWaitMs, minBytes, maxBytes, readUncommitted, int32(names.length)];
    const response = await this.#call(FETCH, [...head, ...topics]);
    return readTopics(response, 8, names, (at) => {
      // No topic has an aborted transaction, so the fields before the records are of one length.
      const start = at + 34;
      const end = start + Math.max(0, response.readInt32BE(start - 4));
      return { errorCode: response.readInt16BE(at + 8), end, result: response.subarray(start, end) };
    });
  }

  close(): void {
    this.#connection.destroy();
  }

  #call(api: { key: number; version: number }, body: Buffer[]): Promise<Buffer> {
    const response = new Promise<Buffer>((resolve) => {
      this.#onResponse = resolve;
    });
    this.#connection.write(request(api, 0, body));
    return Promise.race([response, this.#connection.failed]);
  }
}

/** Walks a response's array of topics, which must be `names` in their order. `read` starts after each name. */
function readTopics<T>(
  response: Buffer,
  countAt: number,
  names: string[],
  read: (position: number) => { errorCode: number; end: number; result: T },
): T[] {
  const count = response.readInt32BE(countAt);
  if (count !== names.length) throw new Error(`${names.length} topics got ${count} answers`);
  let position = countAt + 4;
  return range(count).map((index) => {
    const nameEnd = position + 2 + response.readInt16BE(position);
    const name = response.toString('utf8', position + 2, nameEnd);
    const { errorCode, end, result } = read(nameEnd);
    if (name !== names[index] || errorCode !== 0) throw new Error(`Topic ${name} answered with code ${errorCode}`);
    position = end;
    return result;
  });
}
