import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));
/** Tests, and formats that are not part of a data directory. */
const OTHER_FILES = /\.test\.ts$|test-support|zookeeper|bookkeeper|backup|inspect/;
const READS_STORED_VERSION = /checkFormatVersion|expectVersion|NEWER_FORMAT|FORMAT_VERSION|TYPES_VERSION/;

/** Every version number that a data directory can hold, found in the source so that a new one cannot be overlooked. */
export function storedVersions(): string[] {
  const paths = ['storage', 'broker', 'protocols'].flatMap((folder) =>
    readdirSync(`${ROOT}${folder}`, { recursive: true, encoding: 'utf8' }).map((name) => `${folder}/${name}`),
  );
  return paths
    .filter((path) => path.endsWith('.ts') && !OTHER_FILES.test(path))
    .map((path) => readFileSync(`${ROOT}${path}`, 'utf8'))
    .filter((source) => READS_STORED_VERSION.test(source))
    .flatMap((source) => [...source.matchAll(/const (\w+_VERSION) = '?(\d+)'?;/g)])
    .map(([, name, value]) => `${name} ${value}`)
    .sort();
}
