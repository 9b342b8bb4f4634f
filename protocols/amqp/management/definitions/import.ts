import { randomUUID } from 'node:crypto';
import { HttpError } from '../../../http.ts';
import { parseObject } from '../../../json.ts';
import type { Call } from '../call.ts';
import { badRequest } from '../errors.ts';
import { Fields } from '../fields.ts';
import { MAX_LISTED_SKIPS } from '../limits.ts';
import { onlyHost } from './export.ts';
import { type Findings, labelOf, NOTHING_IMPORTED } from './findings.ts';
import { modernise } from './modernise.ts';
import { Plan, SECTION_NAMES, type Source } from './plan.ts';
import type { ImportItem, ImportReport } from './report.ts';
import { holdUndoLog, takeUndoLog, UndoLog } from './undo-log.ts';

/** Every owner checks its entries before any applies them. Then all keep their changes, or all undo them. */
type Phase = 'check' | 'apply' | 'keep' | 'undo';
const PHASE_HEADER = 'x-phase';
const IMPORT_HEADER = 'x-import';

type Found = Pick<Findings, 'items' | 'skips' | 'skipCount'>;
export type SourceReader = (call: Call, bytes: Buffer) => Source;

function fileOf(bytes: Buffer): Fields {
  const file = new Fields(parseObject(bytes));
  if (SECTION_NAMES.some((section) => file.has(section))) return file;
  throw badRequest(`this is not a definitions file: it has none of ${SECTION_NAMES.join(', ')}`);
}

export const asItIs: SourceReader = (_call, bytes) => ({ file: fileOf(bytes) });
export const modernised: SourceReader = (call, bytes) => modernise(call, fileOf(bytes));

function listed(notes: readonly string[], count = notes.length): string[] {
  const first = notes.slice(0, MAX_LISTED_SKIPS);
  return count > first.length ? [...first, `and ${count - first.length} more`] : first;
}

/** An import, on the broker that was asked for it. */
class Import {
  readonly #call: Call;
  readonly #bytes: Buffer;
  readonly #id = randomUUID();
  readonly #own: Plan;
  #delegated: string[] = [];

  constructor(call: Call, bytes: Buffer, read: SourceReader) {
    this.#call = call;
    this.#bytes = bytes;
    this.#own = new Plan(call, read(call, bytes), onlyHost(call));
  }

  async check(): Promise<Found[]> {
    const own = this.#own;
    await own.readBrokerSections();
    const delegated: ReadonlySet<unknown> = this.#call.delegation ? own.hostsWithEntries() : new Set();
    this.#delegated = [...delegated] as string[];
    await own.readHostSections((host) => !delegated.has(host));
    own.skipUnknownSections();
    return [own.findings, ...(await this.#askOwners<Found>('check'))];
  }

  async apply(): Promise<Found[]> {
    const log = new UndoLog();
    try {
      await this.#own.apply(log);
      const found = await this.#askOwners<Found>('apply');
      await this.#own.finish(log);
      // An owner that does not hear this forgets its log in time.
      await this.#askOwners('keep').catch(() => undefined);
      return [this.#own.findings, ...found];
    } catch (error) {
      const elsewhere = await this.#askOwners<string[]>('undo').catch(({ message }: Error) => [
        `what other brokers made (${message})`,
      ]);
      const leftovers = listed([...elsewhere.flat(), ...(await log.undo())]);
      this.#call.request.logger.warn({ user: this.#call.caller.principal.name, leftovers }, 'undid a failed import');
      if (!(error instanceof HttpError) || error.status !== 400) throw error;
      const exceptions = leftovers.length > 0 ? `, but for ${leftovers.join(', ')}` : '';
      const cause = error.message.replace(NOTHING_IMPORTED, '');
      throw badRequest(`${cause}; the import stopped there, and can be repeated; its changes were undone${exceptions}`);
    }
  }

  async #askOwners<Answer>(phase: Phase): Promise<Answer[]> {
    const headers = { [PHASE_HEADER]: phase, [IMPORT_HEADER]: this.#id };
    const body = phase === 'check' || phase === 'apply' ? this.#bytes : undefined;
    return this.#call.delegation?.parts(this.#delegated, { body, headers }) ?? [];
  }
}

/**
 * Checks every entry before it changes anything, then adds to what exists. If the path names a virtual host, everything
 * goes into that. Resolves to a note on each thing that was left out.
 */
export async function importDefinitions(call: Call, bytes: Buffer): Promise<string[]> {
  const job = new Import(call, bytes, asItIs);
  await job.check();
  const found = await job.apply();
  const count = found.reduce((total, { skipCount }) => total + skipCount, 0);
  return listed(
    found.flatMap(({ skips }) => skips),
    count,
  );
}

function inFileOrder(a: ImportItem, b: ImportItem): number {
  const rankOf = ({ section }: ImportItem): number => [...SECTION_NAMES, section].indexOf(section);
  return rankOf(a) - rankOf(b) || (a.index ?? -1) - (b.index ?? -1);
}

/** As `importDefinitions`, for an export of any RabbitMQ, and with a word on every entry. */
export async function migrateDefinitions(call: Call, bytes: Buffer, isDryRun: boolean): Promise<ImportReport> {
  const job = new Import(call, bytes, modernised);
  const items = (await job.check()).flatMap((found) => found.items).sort(inFileOrder);
  const imported = !isDryRun && items.every(({ outcome }) => outcome !== 'refused');
  if (imported) await job.apply();
  return { imported, items };
}

/** An owner's part in one phase of an import. */
export async function importShare(call: Call, read: SourceReader): Promise<Found | string[]> {
  const [phase, id = ''] = [call.request.header(PHASE_HEADER) as Phase, call.request.header(IMPORT_HEADER)];
  if (phase === 'keep' || phase === 'undo') {
    const log = takeUndoLog(call.management, id);
    return phase === 'undo' && log ? log.undo() : [];
  }
  const names: ReadonlySet<unknown> = call.share?.names ?? new Set();
  const share = new Plan(call, read(call, await call.bytes()));
  share.planHosts(names);
  await share.readHostSections((host) => names.has(host));
  const { items, skips } = share.findings;
  if (phase === 'check') return { items, skips, skipCount: share.findings.skipCount };
  const refused = items.find(({ outcome }) => outcome === 'refused');
  if (refused) throw badRequest(`${labelOf(refused)}: ${refused.reasons.at(-1)}`);
  await share.apply(holdUndoLog(call.management, id));
  return { items: [], skips, skipCount: share.findings.skipCount };
}
