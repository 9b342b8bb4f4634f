import { readFile } from 'node:fs/promises';
import { unescape as percentDecoded } from 'node:querystring';
import { buffer } from 'node:stream/consumers';
import type { ImportItem, ImportReport, ItemOutcome } from '../../protocols/amqp/management/definitions/report.ts';
import { MAX_UPLOAD_BYTES } from '../../protocols/amqp/management/limits.ts';
import { CommandFailure, ExitCode } from '../cli/command-line.ts';
import { table } from '../cli/output/table.ts';
import { type RemoteFlags, resolveRemote } from '../cli/remote/remote.ts';
import { ManagementApi } from './management-api.ts';
import { parseRabbitUrl, type RabbitFlags, rabbitApi, rabbitLoginOf } from './rabbit-login.ts';

export interface DefinitionsFlags extends RemoteFlags, RabbitFlags {
  readonly vhost?: string;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

const OUTCOMES: readonly ItemOutcome[] = ['applied', 'ignored', 'unsupported', 'refused'];

interface Export {
  readonly bytes: Buffer;
  /** Before 4.0 the export of one virtual host does not name it. */
  readonly vhost?: string | undefined;
}

async function download(location: string, flags: RabbitFlags): Promise<Export> {
  const url = parseRabbitUrl(location, 'http', "the source's address");
  const segment = /\/api\/definitions\/([^/]+)/.exec(url.pathname)?.[1];
  const api = rabbitApi(url, await rabbitLoginOf(url, flags));
  const bytes = await api.bytes(segment ? `/definitions/${segment}` : '/definitions');
  return { bytes, vhost: segment && percentDecoded(segment) };
}

async function read(location: string, flags: RabbitFlags): Promise<Export> {
  if (location.includes('://')) return download(location, flags);
  try {
    return { bytes: await (location === '-' ? buffer(process.stdin) : readFile(location)) };
  } catch (cause) {
    // It may be a URL with a login and no scheme.
    const name = location.replace(/^.*:.*@/s, '');
    throw new CommandFailure(`cannot read ${name} (${(cause as NodeJS.ErrnoException).code})`, ExitCode.usage);
  }
}

function nameOf({ name, source, routingKey }: ImportItem): string | undefined {
  return source === undefined ? name || undefined : `${source} -> ${name}${routingKey ? ` (${routingKey})` : ''}`;
}

export const isRefused = ({ items }: ImportReport): boolean => items.some(({ outcome }) => outcome === 'refused');

export function definitionsText(report: ImportReport): string {
  const { imported, items } = report;
  const rows = items.map((item) => [item.outcome, item.section, item.vhost, nameOf(item), item.reasons.join('; ')]);
  const counts = OUTCOMES.map((outcome) => `${items.filter((item) => item.outcome === outcome).length} ${outcome}`);
  const otherwise = isRefused(report)
    ? 'Nothing was imported, because of what is refused'
    : 'Dry run, nothing was changed';
  const listing = table(['OUTCOME', 'SECTION', 'VHOST', 'NAME', 'REASON'], rows);
  return `${listing}${listing && '\n\n'}${imported ? 'Imported' : otherwise}: ${counts.join(', ')}.\n`;
}

export async function migrateDefinitions(location: string, flags: DefinitionsFlags): Promise<ImportReport> {
  const target = new ManagementApi(await resolveRemote(flags));
  const { bytes, vhost: ownHost } = await read(location, flags);
  if (bytes.length > MAX_UPLOAD_BYTES) {
    throw new CommandFailure(`the export has over ${MAX_UPLOAD_BYTES} bytes; import one virtual host's at a time`);
  }
  const vhost = flags.vhost ?? ownHost;
  const query = new URLSearchParams({ dry_run: String(flags.dryRun === true), ...(vhost && { vhost }) });
  return target.json<ImportReport>(`/migration/definitions?${query}`, bytes);
}
