import type { LedgerId } from '../ledger/ledger-store.ts';
import { RecordKind } from '../ledger/local/record.ts';
import { ENVELOPE_BYTES } from '../log/entry.ts';
import type { LogRecord } from '../log/ledger-chain.ts';
import type { LedgerItem } from '../log/ledger-scanner.ts';
import { ProducerTable } from '../log/producer-table.ts';
import { encodeNumbers, NumberReader } from '../number-list.ts';
import type { StoredRecord } from '../records/record.ts';
import { readRecords } from '../records/record-reader.ts';
import { Findings, type Progress } from './findings.ts';
import { MAX_JOURNAL_FILE_BYTES } from './journal-scan.ts';
import { LedgerCheck } from './ledger-check.ts';
import { LedgerReplay } from './ledger-replay.ts';
import { type ListedLog, readCatalog } from './log-catalog.ts';
import { checkLog, reportLedger } from './log-check.ts';
import { type MetadataScan, scanMetadata } from './metadata-scan.ts';
import { isSoundBatch } from './remains.ts';
import type { Loss, RecordVisitor, StoreFile, StorePaths } from './store-files.ts';
import { readStoreLayout, type StoreLayout } from './store-layout.ts';
import { scanStore } from './store-scan.ts';
import { StrayLosses } from './stray-losses.ts';

export interface SurveyPaths extends StorePaths {
  readonly metadataFile: string;
}

export interface SurveyOptions {
  /** Is given each record of each state log, in no set order, and throws for one that cannot be read. */
  readState(logId: string, record: StoredRecord): void;
  readonly progress: Progress;
}

export interface SurveyedLog {
  readonly id: string;
  /** Undefined if it is missing or damaged. */
  readonly record: LogRecord | undefined;
  /** In the order of their offsets. */
  readonly ledgers: LedgerCheck[];
  /** Its own key, or the order of its ledgers, has to be set right. */
  isMisrecorded: boolean;
}

/** All that reading a data directory from end to end has shown. */
export interface Survey {
  readonly findings: Findings;
  readonly layout: StoreLayout;
  readonly metadata: MetadataScan;
  readonly logs: Map<string, SurveyedLog>;
  /** Ledgers that hold batches, but that the metadata has lost. */
  readonly orphans: LedgerCheck[];
  /** Ledgers that are deleted, or as good as. */
  readonly spentIds: Set<LedgerId>;
  readonly damagedFiles: Set<StoreFile>;
  /** No ledger id above this has been handed out. */
  readonly idLimit: number;
  readonly entryCount: number;
}

const isStateLog = (logId: string): boolean => logId.startsWith('state-');
const isTopicLog = (logId: string): boolean => logId.startsWith('topic-');

function copyOf(producers: ProducerTable): ProducerTable {
  const numbers: number[] = [];
  producers.encode(numbers);
  return ProducerTable.decode(new NumberReader(encodeNumbers(numbers), 'a table of producers'));
}

/** Sends what the files hold to the check of the ledger that it belongs to. */
class Surveyor {
  readonly logs = new Map<string, SurveyedLog>();
  readonly damagedFiles = new Set<StoreFile>();
  readonly strays = new StrayLosses();
  readonly unlisted = new Map<LedgerId, LedgerCheck>();
  readonly spentIds: Set<LedgerId>;
  /** Unlisted ledgers that were found where nothing says what is deleted. */
  readonly mayBeDeleted = new Set<LedgerId>();
  reservedLimit = 0;
  entryCount = 0;
  readonly #findings: Findings;
  readonly #options: SurveyOptions;
  readonly #listed = new Map<LedgerId, { readonly check: LedgerCheck; readonly log: SurveyedLog }>();

  constructor(logs: Map<string, ListedLog>, unowned: Set<LedgerId>, findings: Findings, options: SurveyOptions) {
    this.#findings = findings;
    this.#options = options;
    this.spentIds = unowned;
    for (const [id, listed] of logs) this.#addLog(id, listed);
  }

  #addLog(id: string, { record, summaries }: ListedLog): void {
    const log: SurveyedLog = { id, record, ledgers: [], isMisrecorded: false };
    const onBatch = ({ payload }: LedgerItem): void => {
      for (const each of readRecords(payload)) this.#options.readState(id, each);
    };
    for (const [ledgerId, summary] of [...summaries].sort(
      ([, a], [, b]) => (a?.baseOffset ?? 0) - (b?.baseOffset ?? 0),
    )) {
      const previous = summary && log.ledgers.at(-1);
      const check = new LedgerCheck({
        ledgerId,
        summary,
        mayBeCompressed: isTopicLog(id),
        strays: this.strays,
        onBatch: isStateLog(id) ? onBatch : undefined,
        inherited: () => previous && copyOf(previous.replay.state.producers),
      });
      log.ledgers.push(check);
      this.#listed.set(ledgerId, { check, log });
    }
    this.logs.set(id, log);
  }

  visitorOf(file: StoreFile): RecordVisitor {
    const { path } = file;
    return {
      wants: (id) => !this.spentIds.has(id),
      record: ({ kind, ledgerId, entry, bytes }, payload, position, mayBeDeleted) => {
        if (kind === RecordKind.ReserveIds) this.reservedLimit = Math.max(this.reservedLimit, ledgerId);
        if (kind === RecordKind.Delete) this.#delete(ledgerId);
        if (kind !== RecordKind.Entry) return;
        if (mayBeDeleted) this.mayBeDeleted.add(ledgerId);
        this.entryCount++;
        const check = this.#checkOf(ledgerId);
        const wasComplete = check.isComplete;
        check.take(entry, payload, { file: path, position, bytes });
        if (check.isComplete && !wasComplete) this.#lighten(check);
      },
      lost: (loss) => this.#lose(loss, file),
      damaged: (problem, position, bytes) => {
        this.damagedFiles.add(file);
        this.#findings.damage.add({ file: path, position, bytes, problem });
      },
      noted: (problem, position) => this.#findings.notes.add({ file: path, position, problem }),
    };
  }

  #checkOf(ledgerId: LedgerId): LedgerCheck {
    let check = this.#listed.get(ledgerId)?.check ?? this.unlisted.get(ledgerId);
    if (!check) {
      check = new LedgerCheck({ ledgerId, summary: undefined, mayBeCompressed: true, strays: this.strays });
      this.unlisted.set(ledgerId, check);
    }
    return check;
  }

  #delete(ledgerId: LedgerId): void {
    const listed = this.#listed.get(ledgerId);
    if (listed) listed.check.flaws.push('the journal says that it is deleted');
    else this.spentIds.add(ledgerId);
    this.unlisted.delete(ledgerId);
  }

  /** A sound ledger's index is of no more use, and all of them together would grow with the store. */
  #lighten(check: LedgerCheck): void {
    check.finish();
    if (check.isDamaged || this.#listed.get(check.options.ledgerId)?.log.ledgers.at(-1) === check) return;
    const { endOffset, epoch, firstOffset, state } = check.replay;
    check.replay = Object.assign(new LedgerReplay(check.options.ledgerId, endOffset), { epoch, firstOffset });
    const hasOpenTransaction = state.producers.oldestTransactionOffset !== undefined;
    if (hasOpenTransaction) check.replay.state = { ...check.replay.state, producers: state.producers };
  }

  #lose(loss: Loss, file: StoreFile): void {
    this.damagedFiles.add(file);
    const { record, remains, position, bytes } = loss;
    const known = record && (this.#listed.get(record.ledgerId)?.check ?? this.unlisted.get(record.ledgerId));
    // If the batch is sound then the damage is before it, perhaps in the very fields that name the ledger.
    const isBelieved =
      known?.nextEntry === record?.entry && !(remains && isSoundBatch(remains.subarray(ENVELOPE_BYTES)));
    const check = record && (record.isCertain || isBelieved) ? this.#checkOf(record.ledgerId) : undefined;
    if (record && check && !check.isComplete && record.entry >= check.nextEntry) {
      check.lose(record.entry, loss);
      if (check.isComplete) check.finish();
      if (this.#listed.has(record.ledgerId)) return;
    } else this.strays.add(loss, file);
    const extent = loss.isOpenEnded
      ? { problem: 'an unknown number of records is lost' }
      : { bytes, problem: `${bytes} bytes of records cannot be read` };
    this.#findings.damage.add({ file: file.path, position, ...extent });
  }
}

/** A closed ledger was synced whole. If its end is gone and no damage shows where, the journal has lost its own. */
function noteCutJournal(surveyor: Surveyor, { files }: StoreLayout, findings: Findings): void {
  const isShort = (check: LedgerCheck): boolean => check.options.summary?.open === false && !check.isComplete;
  const last = files.at(-1) as StoreFile;
  if (surveyor.strays.count > 0 || ![...surveyor.logs.values()].some(({ ledgers }) => ledgers.some(isShort))) return;
  findings.damage.add({ file: last.path, problem: 'the metadata names entries that the store does not reach' });
  surveyor.strays.add({ file: last.path, position: last.size, bytes: MAX_JOURNAL_FILE_BYTES }, last);
}

/** Reads and checks everything, and changes nothing. The caller keeps brokers out. Throws `NEWER_FORMAT`. */
export async function surveyStore(paths: SurveyPaths, options: SurveyOptions): Promise<Survey> {
  const findings = new Findings();
  const metadata = await scanMetadata(paths.disk, paths.metadataFile, findings);
  const catalog = readCatalog(metadata, (key, problem) => {
    metadata.isDamaged = true;
    findings.damage.add({ file: paths.metadataFile, key, problem });
  });
  const layout = await readStoreLayout(paths, findings);
  const surveyor = new Surveyor(catalog.logs, catalog.unowned, findings, options);
  await scanStore(layout, (file) => surveyor.visitorOf(file), options.progress);
  if (!metadata.isDamaged) noteCutJournal(surveyor, layout, findings);

  const { logs, unlisted, spentIds, damagedFiles, strays, entryCount } = surveyor;
  const listed = [...logs.values()].flatMap(({ ledgers }) => ledgers);
  // Closed ledgers first, since what they explain of the losses was not the end of an open one.
  for (const check of listed) if (check.options.summary?.open === false) check.finish();
  for (const check of [...listed, ...unlisted.values()]) check.finish();

  const orphans = [...logs.values()].flatMap((log) => checkLog(log, paths.metadataFile, findings));
  const areDeletionsKnown = layout.checkpoint !== undefined && strays.count === 0;
  for (const [id, check] of unlisted) {
    const isLive = metadata.isDamaged || (areDeletionsKnown && !surveyor.mayBeDeleted.has(id));
    if (spentIds.has(id) || !isLive || check.replay.firstOffset === undefined) spentIds.add(id);
    else {
      orphans.push(check);
      findings.damage.add({ file: paths.metadataFile, ledger: id, problem: `ledger ${id} belongs to no log` });
      reportLedger(check, undefined, findings);
    }
  }

  const reservedLimit = Math.max(layout.checkpoint?.idLimit ?? 0, surveyor.reservedLimit);
  const ids = [...listed, ...orphans].map(({ options: { ledgerId } }) => ledgerId);
  const highestId = ids.reduce((max, id) => Math.max(max, id), 0);
  if (highestId > reservedLimit && findings.damage.count === 0) {
    findings.damage.add({
      file: paths.metadataFile,
      problem: `it names ledger ${highestId}, which the store never made`,
    });
  }
  const idLimit = [...spentIds].reduce((max, id) => Math.max(max, id), Math.max(reservedLimit, highestId));
  return { findings, layout, metadata, logs, orphans, spentIds, damagedFiles, idLimit, entryCount };
}
