import { StorageError } from '../../errors.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { Bookie } from './bookies/bookie.ts';
import type { Placement } from './bookies/placement.ts';
import type { StoredMetadata } from './metadata/ledger-catalog.ts';
import { LedgerState, withSegment } from './metadata/ledger-metadata.ts';
import type { Member } from './pending-entry.ts';
import type { Services } from './services.ts';

/** Keeps a ledger's node far below ZooKeeper's limit of 1 MB. Its log goes on in a new ledger. */
const MAX_SEGMENTS = 500;

/**
 * A bookie can answer a fence before its journal has it, and so forget it in a crash. The crash also ends this
 * connection, and a writer takes up another only through a write of the metadata, which fails once recovery has begun.
 * So this must be called before that write.
 */
export function memberFor(bookie: Bookie): Member {
  return { bookie, connection: bookie.appends };
}

export function isBroken({ connection }: Member): boolean {
  return !connection?.isOpen;
}

/** Also one whose connection is still open, as a frozen bookie's is, but which is no longer registered. */
export function isAway(member: Member): boolean {
  return isBroken(member) || !member.bookie.appends;
}

/**
 * The ensemble with as many broken members replaced as can be, or undefined if none can. A bookie that is back may take
 * its own place. That too starts a segment, so what it missed lies at the end of one, where BookKeeper's auditor looks.
 */
export function mend(ensemble: readonly Member[], placement: Placement): Member[] | undefined {
  const taken = ensemble.map(({ bookie }) => bookie);
  const mended = ensemble.map((member) => {
    if (!isBroken(member)) return member;
    const itself = member.bookie.appends && member.bookie;
    const successor = itself && !itself.hasFailedLately ? itself : (placement.spare(taken) ?? itself);
    if (!successor) return member;
    taken.push(successor);
    return memberFor(successor);
  });
  return taken.length > ensemble.length ? mended : undefined;
}

/** Stores that the entries from `firstEntry` go to this ensemble, provided that the ledger is still open. */
export async function recordEnsemble(
  id: LedgerId,
  known: StoredMetadata,
  firstEntry: number,
  ensemble: readonly Member[],
  { catalog, logger }: Services,
): Promise<StoredMetadata> {
  const bookies = ensemble.map(({ bookie }) => bookie.id);
  const stored = await catalog.update(id, known, (current) => {
    if (current.state !== LedgerState.open) throw new StorageError('FENCED', 'it was taken over');
    if (current.segments.length >= MAX_SEGMENTS) throw new Error(`its bookies have changed ${MAX_SEGMENTS} times`);
    return withSegment(current, { firstEntry, bookies });
  });
  logger.debug({ ledger: id, firstEntry, bookies }, 'a ledger goes on with other bookies');
  return stored;
}
