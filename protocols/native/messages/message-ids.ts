import type { MessageIdData } from '../wire/structures.ts';

/**
 * Message ids are offsets in disguise, so that decoding one needs no state. The ledger is always 0. An even entry is a
 * whole batch, whose messages the client numbers from 0; an odd one is a single record. Both forms sort as offsets do,
 * and the entry before a batch is the record before it.
 */
export const batchId = (baseOffset: number): MessageIdData => ({ ledgerId: 0, entryId: 2 * baseOffset });
export const recordId = (offset: number): MessageIdData => ({ ledgerId: 0, entryId: 2 * offset + 1 });
