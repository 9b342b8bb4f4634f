import { setImmediate as nextTurn } from 'node:timers/promises';
import type { CursorPosition } from '../../../storage/cursor/cursor.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import { baseOffsetOf, endOffsetOf } from '../../../storage/records/batch.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { cutValue, matcherOf, PageBudget, type PageUse, topicMessageId } from '../message-query.ts';
import type { MessageQuery, ShownMessage } from '../messages.ts';
import { rangeSetOf } from './ranges.ts';
import { walk } from './walk.ts';

/** A compressed batch can hold far more than one read of plain ones. */
const RECORDS_PER_TURN = 2048;

/** One partition's part of a page. */
export interface PagePart {
  readonly messages: ShownMessage[];
  readonly use: PageUse;
  /** Where to go on, or null at the partition's end. */
  readonly nextOffset: number | null;
}

/** Looks at committed messages from a position on, until the page, of which `use` is used already, is full. */
export async function browsePartition(
  log: SegmentedLog,
  place: { readonly topic: string; readonly partition: number },
  position: CursorPosition,
  query: MessageQuery,
  use: PageUse,
): Promise<PagePart> {
  const { stableOffset } = log;
  const acknowledged = rangeSetOf(position.acknowledged);
  const matches = matcherOf(query);
  const budget = new PageBudget(query.limit, use);
  const messages: ShownMessage[] = [];
  const endAt = (offset: number): PagePart => ({
    messages,
    use: budget.use,
    nextOffset: offset < stableOffset ? offset : null,
  });

  const earliest = query.timeMs === undefined ? 0 : ((await log.findByTime(query.timeMs))?.offset ?? stableOffset);
  const from = acknowledged.nextMissing(Math.max(position.offset, earliest, log.startOffset));
  for await (const step of walk(log, from, stableOffset)) {
    const bytesBefore = budget.use.scannedBytes;
    for (const batch of step.batches) {
      if (acknowledged.nextMissing(baseOffsetOf(batch)) >= endOffsetOf(batch)) continue;
      for (const record of await readAnyRecords(batch)) {
        const { offset, timestampMs } = record;
        if (offset < Math.max(step.start, log.startOffset) || acknowledged.has(offset)) continue;
        if (budget.isSpent) return endAt(offset);
        const { key, value } = record;
        const fields = { timestampMs, key, value, headers: record.headers() };
        const valueBytes = value?.length ?? 0;
        const headerBytes = fields.headers.reduce((sum, each) => sum + each.name.length + (each.value?.length ?? 0), 0);
        budget.noteScanned(1, (key?.length ?? 0) + valueBytes + headerBytes);
        if (matches(fields)) {
          const id = topicMessageId({ ...place, offset });
          const shown = cutValue({ id, ...place, offset, ...fields, valueBytes }, query.maxValueBytes);
          messages.push(shown);
          budget.noteShown(shown);
        }
        if (budget.use.scanned % RECORDS_PER_TURN === 0) await nextTurn();
      }
    }
    // Aborted and acknowledged records are work too.
    budget.noteScanned(0, Math.max(step.readBytes - (budget.use.scannedBytes - bytesBefore), 0));
    if (budget.isSpent) return endAt(step.end);
  }
  return endAt(stableOffset);
}
