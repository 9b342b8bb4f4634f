// Joins the product's modules into a few CommonJS files: those that always load together share one.
import { readFileSync } from 'node:fs';
import { basename, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, transform } from 'esbuild';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TARGET = { platform: 'node', target: 'node20' };

const PRELUDE = `'use strict';
const compiledUrl = (path) => new URL('../' + path, require('node:url').pathToFileURL(__filename)).href;`;

/** Each module keeps the URL of its compiled file, so that it finds packages and workers as it does unbundled. */
function withCompiledUrl(path) {
  const name = relative(ROOT, path).replaceAll(sep, '/');
  const source = readFileSync(path, 'utf8');
  if (/^export (let|var) /m.test(source)) throw new Error(`${name} exports a variable, which other chunks would copy`);
  return source.replaceAll('import.meta.url', `compiledUrl('${name.replace(/\.ts$/, '.js')}')`);
}

const adaptModules = {
  name: 'adapt-modules',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({ contents: withCompiledUrl(path), loader: 'ts' }));
    bundler.onResolve({ filter: /\/import-module\.ts$/ }, () => ({ path: './import-module.cjs', external: true }));
  },
};

function checked(result) {
  if (result.warnings.length > 0) throw new Error('The bundle may not behave as the source does: see the warnings');
  return result;
}

/**
 * esbuild splits only ES modules, and Node 20 can cache the bytecode only of CommonJS. In a single CommonJS file,
 * esbuild would assign every constant late, and V8 would no longer fold it into optimized code. For the same reason
 * a chunk's imports become constants, where esbuild would call a getter at each use.
 */
async function toCommonJs(chunk) {
  const adapted = chunk
    .replace(/^#!.*\n/, '')
    .replaceAll(/^import (\{[^}]*\}) from ("\.\/chunk-\w+\.cjs");$/gm, (_, names, path) => {
      return `const ${names.replaceAll(' as ', ': ')} = require(${path});`;
    })
    // Only comments of this kind are kept, and these say which source file follows.
    .replaceAll(/^\/\/ (\S+\.ts)$/gm, '//! $1');
  const converted = await transform(adapted, {
    ...TARGET,
    format: 'cjs',
    banner: PRELUDE,
    supported: { 'dynamic-import': false },
    logLevel: 'warning',
    logOverride: { 'empty-import-meta': 'error' },
  });
  return checked(converted).code;
}

/** No module is in two chunks, so no class exists twice. `entry` is set on the chunk that stands for a module. */
export async function buildChunks(entryPoints) {
  const built = await build({
    ...TARGET,
    absWorkingDir: ROOT,
    entryPoints,
    entryNames: '[name]-[hash]',
    outdir: 'bundle',
    outExtension: { '.js': '.cjs' },
    write: false,
    metafile: true,
    bundle: true,
    splitting: true,
    packages: 'external',
    format: 'esm',
    plugins: [adaptModules],
    logOverride: { 'unsupported-dynamic-import': 'error' },
  });
  const { outputFiles, metafile } = checked(built);
  return Promise.all(
    outputFiles.map(async ({ path, text }) => {
      const name = basename(path);
      const { entryPoint, exports, inputs, imports: all } = metafile.outputs[`bundle/${name}`];
      const imports = all.filter(({ kind }) => kind === 'import-statement').map((each) => basename(each.path));
      return { name, entry: entryPoint, exports, imports, modules: Object.keys(inputs), code: await toCommonJs(text) };
    }),
  );
}
