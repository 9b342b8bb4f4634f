// Joins the product into one file, and points the package's entries at it. Node loads that many times faster than
// hundreds of modules. The compiler's output stays in place for its declarations, and for worker threads.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, posix, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const BUNDLE = 'bundle/headrace.cjs';
const CODE_CACHE = 'bundle/code-cache.cjs';
const IMPORT_MODULE = 'bundle/import-module.cjs';
const COMMAND = 'src/cli/main';
const LIBRARIES = ['src/index', 'src/client/index'];

const PRELUDE = `'use strict';
const compiledUrl = (path) => new URL('../' + path, require('node:url').pathToFileURL(__filename)).href;`;

/** Each module keeps the URL of its compiled file, so that it finds packages and workers as it does unbundled. */
const keepModuleUrls = {
  name: 'keep-module-urls',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const compiled = relative(ROOT, path).replaceAll(sep, '/').replace(/\.ts$/, '.js');
      const contents = readFileSync(path, 'utf8').replaceAll('import.meta.url', `compiledUrl('${compiled}')`);
      return { contents, loader: 'ts' };
    });
  },
};

const leaveImportsToNode = {
  name: 'leave-imports-to-node',
  setup(bundler) {
    const path = `./${posix.basename(IMPORT_MODULE)}`;
    bundler.onResolve({ filter: /\/import-module\.ts$/ }, () => ({ path, external: true }));
  },
};

/** All entries share the bundle, so that no class exists twice. A module in it runs only once it is imported. */
async function writeBundle(dist) {
  const entries = [COMMAND, ...LIBRARIES].map((entry) => `exports['${entry}'] = () => require('./${entry}.ts');`);
  const { warnings } = await build({
    absWorkingDir: ROOT,
    stdin: { contents: entries.join('\n'), resolveDir: ROOT },
    outfile: join(dist, BUNDLE),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'cjs',
    target: 'node20',
    supported: { 'dynamic-import': false },
    banner: { js: PRELUDE },
    plugins: [keepModuleUrls, leaveImportsToNode],
    logOverride: { 'empty-import-meta': 'error', 'unsupported-dynamic-import': 'error' },
  });
  if (warnings.length > 0) throw new Error('The bundle may not behave as the source does: see the warnings above');
}

async function exportsOf(entry) {
  const options = { absWorkingDir: ROOT, entryPoints: [`${entry}.ts`], format: 'esm', metafile: true, write: false };
  return Object.values((await build(options)).metafile.outputs)[0].exports;
}

function writeEntry(dist, entry, lines) {
  const path = join(dist, `${entry}.js`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `${lines.join('\n')}\n`);
}

const pathFrom = (entry, file) => posix.relative(posix.dirname(entry), file);

export async function bundle(directory) {
  const dist = resolve(directory);
  await writeBundle(dist);
  for (const file of [CODE_CACHE, IMPORT_MODULE]) {
    copyFileSync(new URL(posix.basename(file), import.meta.url), join(dist, file));
  }
  // V8 takes a cache only under the flags that made it.
  const env = { ...process.env, NODE_OPTIONS: undefined };
  execFileSync(process.execPath, [join(dist, CODE_CACHE), join(dist, BUNDLE)], { env, stdio: 'inherit' });

  writeEntry(dist, COMMAND, [
    '#!/usr/bin/env node',
    "import { createRequire } from 'node:module';",
    'const require = createRequire(import.meta.url);',
    `const { requireWithCache } = require('${pathFrom(COMMAND, CODE_CACHE)}');`,
    `requireWithCache(require.resolve('${pathFrom(COMMAND, BUNDLE)}')).exports['${COMMAND}']();`,
  ]);
  // An application may have a module loader of its own, as test runners do, so it gets a plain `require`.
  for (const entry of LIBRARIES) {
    writeEntry(dist, entry, [
      "import { createRequire } from 'node:module';",
      `const bundle = createRequire(import.meta.url)('${pathFrom(entry, BUNDLE)}');`,
      `export const { ${(await exportsOf(entry)).join(', ')} } = bundle['${entry}']();`,
    ]);
  }
}
