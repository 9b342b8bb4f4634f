/**
 * How `headrace backup` asks a running broker for a snapshot: through files in the data directory. So only someone who
 * can write there can ask, and the broker is never given a path.
 *
 *   backup-ID.request   Empty. The command keeps it locked, and touches it as it makes progress.
 *   backup-ID.answer    A line of JSON, and then one for each metadata key. It stays for as long as the snapshot does.
 */
import { join } from 'node:path';
import type { StoreSnapshot } from '../ledger/local/snapshot.ts';

/** A command that has made no progress for this long loses its snapshot. */
export const MAX_STALL_MS = 5 * 60 * 1000;
const NAME = /^backup-([0-9a-f]{16})\.(?:request|answer|draft)$/;

export type Grant = Pick<StoreSnapshot, 'journalDirectory' | 'journal'> & { readonly checkpoint: string };
export type Answer = Grant | { readonly refusal: string };

export function exchangePath(root: string, id: string, part: 'request' | 'answer' | 'draft'): string {
  return join(root, `backup-${id}.${part}`);
}

export function exchangeIds(names: readonly string[]): Set<string> {
  return new Set(names.flatMap((name) => NAME.exec(name)?.[1] ?? []));
}

export function encodePair(key: Buffer, value: Buffer): string {
  return `${key.toString('base64')} ${value.toString('base64')}\n`;
}

export function decodePair(line: string): [key: Buffer, value: Buffer] {
  const [key = '', value = ''] = line.split(' ');
  return [Buffer.from(key, 'base64'), Buffer.from(value, 'base64')];
}
