import { ENTRY_HEADER_BYTES, headerOf, isIntact, writeEntry } from '../../../storage/ledger/bookkeeper/wire/entry.ts';
import { ReplyDecoder, splitBatch } from '../../../storage/ledger/bookkeeper/wire/replies.ts';
import { PROTOCOL_VERSION } from '../../../storage/ledger/bookkeeper/wire/requests.ts';
import type { Dice } from '../dice.ts';
import { inChunks, mutateSized, sized } from '../mutate.ts';
import type { OpenTarget } from '../target.ts';

const LEDGER_ID = 0;

function sampleEntry(dice: Dice, entryId: number): Buffer {
  const payload = dice.bytes(dice.below(20));
  const entry = Buffer.alloc(ENTRY_HEADER_BYTES + payload.length);
  writeEntry(entry, { ledgerId: LEDGER_ID, entryId, lastConfirmed: entryId - 1, ledgerBytes: 100 }, [payload]);
  return entry;
}

/** The header, and the request id that a batch read's answer begins with. */
function sampleReply(dice: Dice): Buffer {
  const head = Buffer.alloc(24 + 8).fill(PROTOCOL_VERSION, 0, 1);
  return sized(head, ...dice.list(0, 3, (entryId) => sized(sampleEntry(dice, entryId))));
}

export const open: OpenTarget = (dice) => ({
  samples: dice.list(100, 100, () => sampleReply(dice)),
  mutate: mutateSized,
  parse(input) {
    const decoder = new ReplyDecoder();
    const replies = inChunks(input).flatMap((chunk) => decoder.push(chunk));
    const entries = replies.flatMap(({ body }) => splitBatch(body));
    return replies.length > 0 && entries.every((entry) => isIntact(entry, LEDGER_ID) && headerOf(entry));
  },
  // Node's own errors of this class, such as a read out of bounds, have a code.
  isRefusal: (error) => error instanceof RangeError && !('code' in error),
});
