// Writes the bundle, and points the package's entries at it. Node loads it many times faster than hundreds of modules.
// The compiler's output stays in place for its declarations, and for worker threads.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { buildChunks } from './chunks.js';
import { START_PACK, startPackOf } from './start-pack.js';

const PROGRAMS = ['src/cli/main.ts', 'src/testing/links/child-main.ts'];
/** Also for `require`, which on Node 20 and in Jest cannot load an ES module. */
const TEST_KIT = 'src/testing/index.ts';
const LIBRARIES = ['src/index.ts', 'src/client/index.ts', TEST_KIT];
const CODE_CACHE = 'code-cache.cjs';
const COPIED_FILES = [CODE_CACHE, 'import-module.cjs'];

const pathFrom = (entry, name) => posix.relative(posix.dirname(entry), `bundle/${name}`);

const commandLines = ({ entry, name }) => [
  '#!/usr/bin/env node',
  "import { createRequire } from 'node:module';",
  'const require = createRequire(import.meta.url);',
  `const { requireWithCache, usePack } = require('${pathFrom(entry, CODE_CACHE)}');`,
  `usePack(require.resolve('${pathFrom(entry, START_PACK)}'));`,
  `requireWithCache(require.resolve('${pathFrom(entry, name)}'));`,
];

/** An application may have a module loader of its own, as test runners do, so it gets a plain `require`. */
const libraryLines = ({ entry, name, exports }) => [
  "import { createRequire } from 'node:module';",
  `export const { ${exports.join(', ')} } = createRequire(import.meta.url)('${pathFrom(entry, name)}');`,
];

const commonJsLines = ({ entry, name, exports }) => [
  "'use strict';",
  `const chunk = require('${pathFrom(entry, name)}');`,
  ...exports.map((each) => `exports.${each} = chunk.${each};`),
];

const commonJsTypeLines = ({ exports }) => [
  "import type * as library from './index.js' with { 'resolution-mode': 'import' };",
  "export type * from './index.js' with { 'resolution-mode': 'import' };",
  ...exports.map((each) => `export declare const ${each}: typeof library.${each};`),
];

function writeEntry(dist, chunk) {
  const write = (extension, lines) => {
    const path = join(dist, chunk.entry.replace(/\.ts$/, extension));
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `${lines.join('\n')}\n`);
  };
  write('.js', PROGRAMS.includes(chunk.entry) ? commandLines(chunk) : libraryLines(chunk));
  if (chunk.entry !== TEST_KIT) return;
  write('.cjs', commonJsLines(chunk));
  write('.d.cts', commonJsTypeLines(chunk));
}

/** Resolves to the chunks, each with its file's name and the modules in it. */
export async function bundle(dist) {
  const entries = [...PROGRAMS, ...LIBRARIES];
  const chunks = await buildChunks(entries);
  const folder = resolve(dist, 'bundle');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const { name, code } of chunks) writeFileSync(join(folder, name), code);
  writeFileSync(join(folder, START_PACK), startPackOf(chunks));
  for (const name of COPIED_FILES) copyFileSync(new URL(name, import.meta.url), join(folder, name));

  // V8 takes a cache only under the flags that made it.
  const env = { ...process.env, NODE_OPTIONS: undefined };
  const paths = [CODE_CACHE, START_PACK, ...chunks.map(({ name }) => name)].map((name) => join(folder, name));
  execFileSync(process.execPath, paths, { env, stdio: 'inherit' });

  for (const chunk of chunks) if (entries.includes(chunk.entry)) writeEntry(dist, chunk);
  return chunks;
}
