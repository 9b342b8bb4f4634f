import { servedApis } from '../../protocols/kafka/wire/test-support/served-apis.ts';

export const PAGE = new URL('../../docs/compatibility.md', import.meta.url);

/** What a running broker advertises, in two columns. */
export async function requestsTable(): Promise<string> {
  const cells = (await servedApis())
    .sort((a, b) => a.key - b.key)
    .map((api) => `${api.key} | ${api.name} | ${api.versions}`);
  const half = Math.ceil(cells.length / 2);
  const rows = cells.slice(0, half).map((cell, index) => `| ${cell} | ${cells[half + index] ?? '| |'} |`);
  return ['| Key | Request | Versions | Key | Request | Versions |', '|---|---|---|---|---|---|', ...rows].join('\n');
}
