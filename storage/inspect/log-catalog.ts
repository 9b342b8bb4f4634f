import type { LedgerId } from '../ledger/ledger-store.ts';
import type { LogRecord } from '../log/ledger-chain.ts';
import type { LedgerSummary } from '../log/ledger-summary.ts';
import type { MetadataEntry } from '../metadata/metadata-store.ts';
import type { MetadataScan } from './metadata-scan.ts';

const LOG_KEY = /^logs\/([^/]+)$/;
const LEDGER_KEY = /^logs\/([^/]+)\/(\d{1,14})$/;
const UNOWNED_KEY = /^unowned-ledgers\/(\d{1,14})$/;

/** What the metadata says of one log. An undefined record or summary is missing or damaged. */
export interface ListedLog {
  record: LogRecord | undefined;
  readonly summaries: Map<LedgerId, LedgerSummary | undefined>;
}

export interface LogCatalog {
  readonly logs: Map<string, ListedLog>;
  /** The ledgers that the next start deletes. */
  readonly unowned: Set<LedgerId>;
}

/** Undefined unless the entry holds JSON. */
export function tryJson<T>(entry: MetadataEntry | undefined): Partial<T> | undefined {
  try {
    return (entry && JSON.parse(entry.value.toString())) ?? undefined;
  } catch {
    return undefined;
  }
}

const areCounts = (...values: unknown[]): boolean =>
  values.every((value) => Number.isSafeInteger(value) && (value as number) >= 0);

function recordIn(entry: MetadataEntry | undefined): LogRecord | undefined {
  const record = tryJson<LogRecord>(entry);
  const hasEpochs = Array.isArray(record?.epochs) && record.epochs.every((pair) => areCounts(pair?.[0], pair?.[1]));
  return hasEpochs && areCounts(record?.startOffset, record?.closedEndOffset) ? (record as LogRecord) : undefined;
}

function summaryIn(entry: MetadataEntry | undefined): LedgerSummary | undefined {
  const summary = tryJson<LedgerSummary>(entry);
  const { ledgerId, baseOffset, entryCount, totals } = summary ?? {};
  const isWhole = areCounts(
    ledgerId,
    baseOffset,
    entryCount,
    totals?.endOffset,
    totals?.sizeBytes,
    totals?.recordCount,
  );
  return isWhole && typeof summary?.open === 'boolean' ? (summary as LedgerSummary) : undefined;
}

/** Keys that make no sense are taken out of `metadata`, and reported. */
export function readCatalog(metadata: MetadataScan, report: (key: string, problem: string) => void): LogCatalog {
  const catalog: LogCatalog = { logs: new Map(), unowned: new Set() };
  const owned = new Set<LedgerId>();
  const logOf = (id: string): ListedLog => {
    const log = catalog.logs.get(id) ?? { record: undefined, summaries: new Map() };
    catalog.logs.set(id, log);
    return log;
  };
  for (const key of [...metadata.entries.keys(), ...metadata.lostKeys]) {
    const entry = metadata.entries.get(key);
    const refuse = (problem: string): void => {
      if (metadata.entries.delete(key)) report(key, problem);
    };
    const [, logId, keyId] = LEDGER_KEY.exec(key) ?? LOG_KEY.exec(key) ?? [];
    if (logId !== undefined && keyId === undefined) {
      logOf(logId).record = recordIn(entry);
      if (!logOf(logId).record) refuse("the value is not a log's");
    } else if (logId !== undefined) {
      const summary = summaryIn(entry);
      // The checksum covers the value and not the key.
      const id = summary?.ledgerId ?? Number(keyId);
      if (owned.has(id)) refuse(`ledger ${id} is listed twice`);
      else if (summary && String(id) === keyId) logOf(logId).summaries.set(id, summary);
      else {
        logOf(logId).summaries.set(id, undefined);
        refuse('the value is not the summary of this ledger');
      }
      owned.add(id);
    } else if (UNOWNED_KEY.test(key)) {
      const id = Number(UNOWNED_KEY.exec(key)?.[1]);
      if (entry && entry.value.toString() !== String(id)) refuse('the value is not the id in the key');
      catalog.unowned.add(id);
    } else if (/^(logs|unowned-ledgers)\//.test(key)) refuse('the key is damaged');
  }
  for (const id of catalog.unowned) {
    const key = `unowned-ledgers/${id}`;
    if (!owned.has(id)) continue;
    catalog.unowned.delete(id);
    if (metadata.entries.delete(key)) report(key, 'the ledger is to be deleted, but belongs to a log');
  }
  return catalog;
}
