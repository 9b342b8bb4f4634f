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

function requireFrom(path) {
  const plain = Module.createRequire(path);
  const isChunk = (id) => /^\.\/.*-[A-Z\d]{8}\.cjs$/.test(id);
  return (id) => (isChunk(id) ? requireWithCache(join(dirname(path), id)).exports : plain(id));
}

/** As `require(path)`, for it and the chunks that it requires. A plain `require` gets the same modules. */
function requireWithCache(path) {
  if (require.cache[path]) return require.cache[path];
  const script = compile(path);
  const loaded = Object.assign(new Module(path), { filename: path, usedCache: script.cachedDataRejected === false });
  script.runInThisContext()(loaded.exports, requireFrom(path), loaded, path, dirname(path));
  loaded.loaded = true;
  require.cache[path] = loaded;
  return loaded;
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

module.exports = { requireWithCache };

if (require.main === module) for (const path of process.argv.slice(2)) writeCache(path);
