import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t, { type Test } from 'tap';

const CODE_CACHE = fileURLToPath(new URL('./code-cache.cjs', import.meta.url));

const node = (...args: string[]): string =>
  execFileSync(process.execPath, args, { env: { ...process.env, NODE_OPTIONS: undefined }, encoding: 'utf8' });

function cachedModule(test: Test): string {
  const path = join(test.testdir({ 'module.cjs': "exports.answer = () => 'première';" }), 'module.cjs');
  node(CODE_CACHE, path);
  return path;
}

function load(path: string, { flags = [] as string[], prelude = '' } = {}): unknown {
  const program = `${prelude}
    const [, loader, path] = process.argv;
    const { exports, usedCache } = require(loader).requireWithCache(path);
    console.log(JSON.stringify({ answer: exports.answer(), usedCache, isShared: require(path) === exports }));`;
  return JSON.parse(node(...flags, '--eval', program, CODE_CACHE, path));
}

const UNCACHED = { answer: 'première', usedCache: false, isShared: true };

t.test('the bytecode is used, and a plain require gets the same module', async (t) => {
  t.same(load(cachedModule(t)), { ...UNCACHED, usedCache: true });
});

t.test('an edit that keeps the length of the source takes effect', async (t) => {
  const path = cachedModule(t);
  writeFileSync(path, readFileSync(path, 'utf8').replace('première', 'deuxième'));
  t.same(load(path), { ...UNCACHED, answer: 'deuxième' });
});

t.test('another release of Node, or other flags, compile the source', async (t) => {
  const path = cachedModule(t);
  t.same(load(path, { prelude: "Object.defineProperty(process, 'version', { value: 'v20.0.0-other' });" }), UNCACHED);
  t.same(load(path, { flags: ['--no-opt'] }), UNCACHED);
});

t.test('a damaged, empty or missing cache is passed over, and none is written', async (t) => {
  const path = cachedModule(t);
  const damaged = readFileSync(`${path}.cache`);
  damaged[damaged.length - 16] ^= 0xff;
  for (const bytes of [damaged, Buffer.alloc(0)]) {
    writeFileSync(`${path}.cache`, bytes);
    t.same(load(path), UNCACHED);
  }
  rmSync(`${path}.cache`);
  t.same(load(path), UNCACHED);
  t.same(readdirSync(dirname(path)), ['module.cjs']);
});
