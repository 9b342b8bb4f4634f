// Every module that loads on first use splits the chunks further, and a start would open 150 of them with their bytecode.
// So the command loads one file that holds a copy of each, as a function that runs when the chunk is required.

export const START_PACK = 'start.cjs';

/** What `headrace serve` imports on its way to a broker with a data directory. bundle.test.ts finds any that is missing. */
const START_ENTRIES = [
  'src/cli/main.ts',
  'src/cli/serve/serve.ts',
  'storage/data-directory.ts',
  'storage/metadata/lmdb/lmdb-metadata-store.ts',
  'storage/ledger/local/local-ledger-store.ts',
  'storage/backup/backup-service.ts',
  'storage/backup/restored-journal.ts',
];

export function startPackOf(chunks) {
  const packed = new Set(chunks.filter(({ entry }) => START_ENTRIES.includes(entry)));
  // A set's iteration includes what is added meanwhile.
  for (const { imports } of packed) for (const chunk of chunks) if (imports.includes(chunk.name)) packed.add(chunk);
  const functionOf = ({ name, code }) =>
    `exports['${name}'] = function (exports, require, module, __filename, __dirname) {\n${code}};\n`;
  return [...packed].map(functionOf).join('');
}
