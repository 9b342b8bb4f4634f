import type { LedgerWriter } from '../ledger/ledger-store.ts';
import { encodeNumbers, NumberReader } from '../number-list.ts';
import { SerialQueue } from '../serial-queue.ts';
import { CachedTail } from './batch-cache.ts';
import type { CompactionProgress } from './compaction-progress.ts';
import { LedgerChain } from './ledger-chain.ts';
import { LogReader } from './log-reader.ts';
import type { LogOptions, LogServices } from './log-services.ts';
import { LogWriter } from './log-writer.ts';

/** Bounds the work of packing and waking. Beside a log with more than this, its parts weigh nothing. */
const MAX_PACKED_LEDGERS = 32;

/** Called after the end may have moved: by an append of so many bytes, or with 0 by a recovery. */
type OnGrown = (appendedBytes: number) => void;

/** The objects that an open log works with while it is awake. */
export class LogParts {
  readonly chain: LedgerChain;
  readonly writer: LogWriter;
  readonly reader: LogReader;
  readonly tail: CachedTail;
  readonly upkeep = new SerialQueue();
  /** Reads and copies under way, which hold these very objects. */
  users = 0;

  constructor(chain: LedgerChain, services: LogServices, options: LogOptions, onGrown: OnGrown) {
    this.chain = chain;
    this.tail = new CachedTail(services.cache);
    this.writer = new LogWriter(chain, services, options, {
      stored: (batch) => {
        if (!options.uncached) this.tail.add(batch);
        onGrown(batch.length);
      },
      recovered: () => {
        this.tail.dropBefore(Number.POSITIVE_INFINITY);
        onGrown(0);
      },
    });
    this.reader = new LogReader(chain, services, (ledger) => this.writer.indexOf(ledger));
  }

  get startOffset(): number {
    return this.chain.startOffset;
  }

  get endOffset(): number {
    return this.chain.endOffset;
  }

  get stableOffset(): number {
    return Math.max(this.writer.oldestTransactionOffset ?? this.endOffset, this.startOffset);
  }

  get canBePacked(): boolean {
    const isQuiet = this.users === 0 && this.upkeep.isIdle;
    return isQuiet && this.chain.ledgers.length <= MAX_PACKED_LEDGERS && this.writer.canBePacked;
  }
}

/**
 * The same state in a tenth of the memory. Nothing is closed or written, so the log wakes at once, into the same ledger
 * and epoch. What pollers ask for is kept unpacked.
 */
export class PackedParts {
  readonly startOffset: number;
  readonly endOffset: number;
  readonly stableOffset: number;
  /** A string, because a small Buffer costs more than its bytes and keeps a whole pool alive. */
  readonly #numbers: string;
  readonly #compaction: CompactionProgress;
  readonly #ledgerWriter: LedgerWriter | undefined;
  #dueUnder: object | undefined;
  #dueMs = 0;

  constructor(parts: LogParts) {
    this.startOffset = parts.startOffset;
    this.endOffset = parts.endOffset;
    this.stableOffset = parts.stableOffset;
    const numbers: number[] = [];
    this.#compaction = parts.chain.pack(numbers);
    this.#ledgerWriter = parts.writer.pack(numbers);
    this.#numbers = encodeNumbers(numbers).toString('latin1');
  }

  unpack(logId: string, services: LogServices, options: LogOptions, onGrown: OnGrown): LogParts {
    const input = this.#read(logId);
    const parts = new LogParts(
      LedgerChain.unpack(logId, services, input, this.#compaction),
      services,
      options,
      onGrown,
    );
    parts.writer.unpack(input, this.#ledgerWriter);
    return parts;
  }

  /** What `dueMsOf` makes of the ledgers, worked out once for each policy. */
  dueMs<Policy extends object>(logId: string, services: LogServices, policy: Policy, dueMsOf: DueMsOf<Policy>): number {
    if (this.#dueUnder !== policy) {
      this.#dueMs = dueMsOf(this.copyOfChain(logId, services), policy);
      this.#dueUnder = policy;
    }
    return this.#dueMs;
  }

  /** Only to be looked at. */
  copyOfChain(logId: string, services: LogServices): LedgerChain {
    return LedgerChain.unpack(logId, services, this.#read(logId), this.#compaction);
  }

  #read(logId: string): NumberReader {
    return new NumberReader(Buffer.from(this.#numbers, 'latin1'), logId);
  }
}

export type DueMsOf<Policy> = (chain: LedgerChain, policy: Policy) => number;
