// A plug-in that answers each connection with the broker's memory and descriptors, as JSON. It is JavaScript so that a
// built broker can load it.
import { readdirSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getHeapCodeStatistics, writeHeapSnapshot } from 'node:v8';

async function collectGarbage() {
  const session = new Session();
  session.connect();
  // Twice, since sockets and buffers are let go by callbacks that the first collection starts.
  for (let pass = 0; pass < 2; pass++) {
    await session.post('HeapProfiler.collectGarbage');
    await nextTurn();
  }
  session.disconnect();
}

async function measure(snapshotFile) {
  await collectGarbage();
  const { heapUsed, external, rss } = process.memoryUsage();
  const code = getHeapCodeStatistics();
  const { user, system } = process.cpuUsage();
  const descriptors = readdirSync('/dev/fd').length;
  if (snapshotFile) writeHeapSnapshot(snapshotFile);
  return {
    heapBytes: heapUsed - code.code_and_metadata_size - code.bytecode_and_metadata_size,
    externalBytes: external,
    residentBytes: rss,
    descriptors,
    cpuMs: (user + system) / 1000,
  };
}

export default function probe({ snapshotDir }) {
  let snapshotCount = 0;
  const answer = async (socket, request) => {
    const file = request === 'snapshot\n' && snapshotDir && `${snapshotDir}/${++snapshotCount}.heapsnapshot`;
    socket.end(JSON.stringify(await measure(file)));
  };
  return {
    name: 'probe',
    endpoint: (authority) => authority,
    start: async () => ({
      accept: ({ socket }) => socket.once('data', (request) => answer(socket, String(request))),
      stop: async () => {},
    }),
  };
}
