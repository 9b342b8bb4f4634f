// Compiles into an empty dist/, so that a deleted source file cannot linger in a package.
import { spawnSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { bundle } from './bundle/bundle.js';
import { writeConsole } from './console/build.js';

rmSync('dist', { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const { status } = spawnSync(process.execPath, [tsc], { stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);
await bundle('dist');
await writeConsole('dist');
chmodSync('dist/src/cli/main.js', 0o755);
