// A protocol of text lines. Each line that a client sends becomes a record, and is answered with its offset once it is
// durable. `GET /lines/OFFSET` on the HTTP port reads a record back.
import { buildBatch, HttpError, refuseOtherSites } from 'headrace';

const NEWLINE = 0x0a;

/** The whole lines of each chunk. Reading pauses while the caller works on them, which is the back-pressure. */
async function* linesOf(socket, maxLineBytes) {
  let rest = Buffer.alloc(0);
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    rest = Buffer.concat([rest, chunk]);
    const lines = [];
    for (let end = rest.indexOf(NEWLINE); end >= 0 && end <= maxLineBytes; end = rest.indexOf(NEWLINE)) {
      lines.push(rest.subarray(0, end));
      rest = rest.subarray(end + 1);
    }
    if (lines.length > 0) yield lines;
    if (rest.length > maxLineBytes) throw new Error(`a line is longer than ${maxLineBytes} bytes`);
  }
}

/** @type {import('headrace').ProtocolFactory<{ topic?: string, maxLineBytes?: number }>} */
export default function lineProtocol({ topic: name = 'lines', maxLineBytes = 65536 }) {
  if (!Number.isInteger(maxLineBytes) || maxLineBytes < 1) throw new Error('maxLineBytes must be a positive integer');
  return {
    name: 'lines',
    endpoint: (authority) => `tcp://${authority}`,

    async start(broker) {
      const topic = broker.topics.get(name) ?? (await broker.topics.create({ name, partitionCount: 1 }));
      const log = await broker.topics.log(topic, 0);
      const appends = new Set();
      let isStopping = false;

      async function append(lines) {
        const timestampMs = broker.messageClock.nowMs();
        const appended = log.append(buildBatch(lines.map((value) => ({ timestampMs, key: null, value, headers: [] }))));
        appends.add(appended);
        const { baseOffset } = await appended.finally(() => appends.delete(appended));
        return lines.map((_, index) => `${baseOffset + index}\n`).join('');
      }

      async function serve(connection) {
        const { socket } = connection;
        if (!(await broker.access.authenticate(connection))) throw new Error('access refused');
        for await (const lines of linesOf(socket, maxLineBytes)) {
          if (isStopping) return;
          const offsets = await append(lines);
          await new Promise((resolve) => socket.write(offsets, resolve));
        }
      }

      async function read(request) {
        refuseOtherSites(request, broker.httpHostNames);
        if (!(await broker.access.authenticate(request))) throw new HttpError(401, 'not_authorized', 'access refused');
        const offset = Number(/^\/lines\/(\d{1,15})$/.exec(request.path)?.[1] ?? -1);
        const reader = await broker.subscriptions.openReader(topic, 0, offset);
        try {
          let record = reader.head();
          while (record instanceof Promise) record = await record.then(() => reader.head());
          if (record?.offset !== offset) throw new HttpError(404, 'not_found', 'there is no record at that offset');
          return { status: 200, headers: { 'content-type': 'text/plain; charset=utf-8' }, body: record.value ?? '' };
        } finally {
          reader.close();
        }
      }

      return {
        accept(connection) {
          serve(connection).catch((err) => {
            connection.logger.warn({ err }, 'closing a connection');
            connection.socket.resume().end(`error: ${err.message}\n`);
          });
        },
        http: { prefix: '/lines', handle: read },
        async stop() {
          isStopping = true;
          await Promise.allSettled(appends);
        },
      };
    },
  };
}
