import type { Group } from './group.ts';
import type { OffsetTable } from './offsets/offset-table.ts';
import type { PendingOffsets } from './offsets/pending-offsets.ts';

/** All that is kept under one group id. Offsets sit beside the group, since they do not depend on its protocol. */
export interface GroupEntry {
  readonly id: string;
  /** Replaced when an empty group changes its protocol. */
  group: Group;
  readonly offsets: OffsetTable;
  readonly pending: PendingOffsets;
  /** The records of its former protocols, until a write has deleted them. */
  obsoleteKeys: readonly string[];
  /** On the message clock. Unset while the group has members, and if it never had any. */
  emptiedAtMs: number | undefined;
  /** The group's latest write, until it has settled and been applied. It never rejects. */
  writing: Promise<unknown> | undefined;
}
