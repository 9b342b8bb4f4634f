import type { Cursor } from '../../storage/cursor/cursor.ts';
import type { Log } from '../../storage/log/log.ts';
import type { StoredRecord } from '../../storage/records/record.ts';
import { CursorBacklog } from './cursor-backlog.ts';
import { RecordWindow } from './record-window.ts';

/** The backlog of a private log, whose batches the broker built itself: uncompressed, and in no transaction. */
export class LogBacklog extends CursorBacklog<StoredRecord> {
  constructor(log: Log, cursor: Cursor, onAcknowledged: () => void, lendsRecords = false) {
    super(log, cursor, (maxBytes) => new RecordWindow(log, maxBytes, lendsRecords), onAcknowledged);
  }
}
