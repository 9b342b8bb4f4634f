// Loads the bundle's chunks with the bytecode that the build made. It is copied beside them, and never writes there
// unless it is run as a program.
'use strict';
const { isAscii } = require('node:buffer');
const { createHash } = require('node:crypto');
const { closeSync, fstatSync, openSync, readSync, writeFileSync } = require('node:fs');
const Module = require('node:module');
const { dirname, join } = require('node:path');
const { Script } = require('node:vm');

const DIGEST_BYTES = 32;
const HEAD = '(function (exports, require, module, __filename, __dirname) {';
const TAIL = '\n})';

const cachePathOf = (path) => `${path}.cache`;

/** Node keeps a large Latin-1 string outside the heap, and makes it with no temporary copy. */
const textOf = (bytes) => bytes.toString(isAscii(bytes) ? 'latin1' : 'utf8');

/** V8 checks only its own version, its flags and the source's length, and would crash on bytecode that is damaged. */
function digestOf(source, bytecode) {
  const runtime = [process.version, process.versions.v8, process.platform, process.arch].join(' ');
  return createHash('sha256').update(runtime).update(source).update(bytecode).digest();
}

/** Into memory that can be given back at once. Garbage would stay resident for as long as the broker is idle. */
function readReturnable(path, head = '', tail = '') {
  const descriptor = openSync(path, 'r');
  try {
    const { size } = fstatSync(descriptor);
    const length = head.length + size + tail.length;
    const bytes = Buffer.from(new ArrayBuffer(length, { maxByteLength: length }), 0, length);
    bytes.write(head);
    bytes.write(tail, head.length + size);
    for (let filled = 0; filled < size; ) {
      const count = readSync(descriptor, bytes, head.length + filled, size - filled, filled);
      if (count === 0) throw new Error(`${path} changed while it was read`);
      filled += count;
    }
    return bytes;
  } finally {
    closeSync(descriptor);
  }
}

function readCache(path) {
  try {
    return readReturnable(cachePathOf(path));
  } catch {
    // Without it the start is only slower.
    return undefined;
  }
}

function compile(path) {
  const source = readReturnable(path, HEAD, TAIL);
  const cache = readCache(path);
  const bytecode = cache?.subarray(DIGEST_BYTES);
  const fits = cache !== undefined && digestOf(source, bytecode).equals(cache.subarray(0, DIGEST_BYTES));
  const text = textOf(source);
  source.buffer.resize(0);
  const script = new Script(text, { filename: path, cachedData: fits ? bytecode : undefined });
  cache?.buffer.resize(0);
  return script;
}

/** The chunks that are compiled already, by path. */
const packed = new Map();

/** One serves all chunks, since they share this file's folder. */
function requireInChunk(id) {
  return /^\.\/.*-[A-Z\d]{8}\.cjs$/.test(id) ? requireWithCache(join(__dirname, id)).exports : require(id);
}

/** As `require(path)`, for it and the chunks that it requires. A plain `require` gets the same modules. */
function requireWithCache(path) {
  if (require.cache[path]) return require.cache[path];
  const script = packed.has(path) ? undefined : compile(path);
  const loaded = Object.assign(new Module(path), { filename: path, usedCache: script?.cachedDataRejected === false });
  const run = script ? script.runInThisContext() : packed.get(path);
  run(loaded.exports, requireInChunk, loaded, path, dirname(path));
  loaded.loaded = true;
  require.cache[path] = loaded;
  return loaded;
}

function usePack(path) {
  for (const [name, run] of Object.entries(requireWithCache(path).exports)) packed.set(join(__dirname, name), run);
}

/** Compiles every function, and runs none. It changes V8's flags, so it needs a process of its own. */
function writeCache(path) {
  const { setFlagsFromString } = require('node:v8');
  const source = readReturnable(path, HEAD, TAIL);
  setFlagsFromString('--no-lazy');
  const script = new Script(textOf(source), { filename: path });
  // The cache records the flags, and they must be those of a normal start.
  setFlagsFromString('--lazy');
  const bytecode = script.createCachedData();
  writeFileSync(cachePathOf(path), Buffer.concat([digestOf(source, bytecode), bytecode]));
}

module.exports = { requireWithCache, usePack };

if (require.main === module) for (const path of process.argv.slice(2)) writeCache(path);
