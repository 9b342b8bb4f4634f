// Lets `npm start` and `npm test` work alone on a fresh clone. Plain JavaScript, because nothing is installed yet.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function npm(...args) {
  // Output goes to stderr, so that the broker's or the tests' own output is all that stdout carries.
  const { status } = spawnSync(process.execPath, [process.env.npm_execpath, ...args], { stdio: ['ignore', 2, 2] });
  if (status !== 0) {
    console.error(`\`npm ${args.join(' ')}\` failed; mend the cause above and try again.`);
    process.exit(status ?? 1);
  }
}

function isInstalled() {
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies }).every((name) => {
    const manifest = `node_modules/${name}/package.json`;
    const wanted = packages[`node_modules/${name}`].version;
    return existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).version === wanted;
  });
}

// Every native dependency ships its binaries, so no install script is needed.
if (!isInstalled()) npm('ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');

// tap compiles its plug-in list into node_modules, and until it has it loads TypeScript through the wrong loader.
if (process.argv.includes('--tap')) {
  const stamp = 'node_modules/@tapjs/test/.built-for';
  const config = createHash('sha256').update(readFileSync('.taprc')).digest('hex');
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== config) {
    npm('exec', '--', 'tap', 'build');
    writeFileSync(stamp, config);
  }
}
