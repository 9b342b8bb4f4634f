import type { Call } from '../call.ts';
import type { Fields } from '../fields.ts';
import type { PlannedHost } from './planned-host.ts';
import type { Undo } from './undo-log.ts';

export interface Context {
  readonly call: Call;
  /** Notes that the entry, or a part of it, is not imported. */
  skip(reason: string): void;
  /** Tells only those who ask for a report. */
  remark(reason: string): void;
  /** As `remark`, of an entry that changes nothing. */
  ignore(reason: string): void;
  /** Has a change made after those of all sections or, with `isFinal`, after those of all brokers too. */
  later(change: Change, isFinal?: boolean): void;
  /** The entry's virtual host, which must exist or be in the file. */
  host(): PlannedHost;
  /** Plans a virtual host that need not exist. */
  addHost(name: string): PlannedHost;
  /** Those that exist, and those of the entries read so far. */
  readonly userNames: Set<string>;
}

/** It says how to undo it before it begins, since a change that fails may have been made. */
export type Change = (onFailure: (undo: Undo) => void) => Promise<unknown>;

/** Reads and checks an entry, and changes nothing. Returns the change, unless there is none. */
export type EntryReader = (entry: Fields, context: Context) => Change | undefined;

export function skipping(reason: string): EntryReader {
  return (_entry, { skip }) => void skip(reason);
}

/** For an entry that nobody will miss. */
export function passOver({ skip, ignore }: Context, reason: string): undefined {
  skip(reason);
  ignore(reason);
}
