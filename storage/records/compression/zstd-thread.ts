import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';

const libraryPath = createRequire(import.meta.url).resolve('@foxglove/wasm-zstd');

/** Text and not a file, so that it runs the same from the sources and from the build. */
const PROGRAM = `
  const { parentPort, workerData } = require('node:worker_threads');
  const zstd = require(workerData.libraryPath);
  zstd.isLoaded.then(() => {
    try {
      const output = zstd[workerData.operation](workerData.input, workerData.capacityBytes);
      parentPort.postMessage(output, output.length === output.buffer.byteLength ? [output.buffer] : []);
    } catch (error) {
      parentPort.postMessage(error);
    }
  });
`;

/** Uses a thread for this one call. WebAssembly memory never shrinks, so ending the thread is what gives it back. */
async function runInThread(
  operation: 'compress' | 'decompress',
  section: Buffer,
  capacityBytes?: number,
): Promise<Buffer> {
  // A view would be cloned with the whole request around it.
  const input = new Uint8Array(section);
  const workerData = { libraryPath, operation, input, capacityBytes };
  const worker = new Worker(PROGRAM, { eval: true, execArgv: [], workerData, transferList: [input.buffer] });
  try {
    const [outcome] = (await once(worker, 'message')) as [Uint8Array | Error];
    if (!ArrayBuffer.isView(outcome)) throw outcome;
    return Buffer.from(outcome.buffer, outcome.byteOffset, outcome.length);
  } finally {
    await worker.terminate();
  }
}

export function decompressInThread(section: Buffer, capacityBytes: number): Promise<Buffer> {
  return runInThread('decompress', section, capacityBytes);
}

export function compressInThread(section: Buffer): Promise<Buffer> {
  return runInThread('compress', section);
}
