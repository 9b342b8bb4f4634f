import { buildBatch } from '../../../storage/records/batch-builder.ts';
import type { Dice } from '../dice.ts';

/** Fixed, so that a seed always gives the same bytes. */
export const SAMPLE_TIME_MS = 1_700_000_000_000;

/** Some of them compress well, so that codecs have matches to decode. */
export function sampleBytes(dice: Dice): Buffer {
  return dice.chance(70) ? dice.bytes(dice.below(12)) : Buffer.alloc(dice.below(200), dice.bytes(3));
}

export function sampleBatch(dice: Dice): Buffer {
  const orNull = (): Buffer | null => (dice.chance(20) ? null : sampleBytes(dice));
  return buildBatch(
    dice.list(1, 5, () => ({
      timestampMs: SAMPLE_TIME_MS + dice.below(100_000),
      key: orNull(),
      value: orNull(),
      headers: dice.list(0, 3, () => ({ name: dice.pick(['', 'h', 'é', 'amqp.priority']), value: orNull() })),
    })),
  );
}
