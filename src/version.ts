import { createRequire } from 'node:module';

// By the package's own name, because the file lies at different depths from the source and from the build.
export const VERSION: string = (createRequire(import.meta.url)('headrace/package.json') as { version: string }).version;
