import { codecFor } from '../../../protocols/kafka/wire/codec.ts';
import {
  type Api,
  type Field,
  type Fields,
  includesVersion,
  rangeOf,
  type ScalarType,
} from '../../../protocols/kafka/wire/schema.ts';
import type { Dice } from '../dice.ts';
import { sized } from '../mutate.ts';
import { sampleBatch, sampleBytes } from './batches.ts';

/** Few, so that one request finds the topics, groups and transactions that another has made. */
export const NAMES = ['a', 'b', 'a', 'b', 'c'];
const TEXTS = [...NAMES, '', 'consumer', 'range', 'retention.ms', 'cleanup.policy', 'compact', '1000', 'é', 'a.*'];
const EDGES = {
  int16: [-(2 ** 15), -2, 2 ** 15 - 1],
  int32: [-(2 ** 31), -2, 2 ** 31 - 1],
  int64: [-(2 ** 63), -2, 2 ** 31, 2 ** 53, 2 ** 63],
};

/** A consumer's subscription, in the layout of version 1. */
export function sampleSubscription(dice: Dice): Buffer {
  const topics = dice.list(0, 4, () => Buffer.from(`\0\x01${dice.pick(NAMES)}`));
  return Buffer.concat([Buffer.of(0, 1, 0, 0, 0, topics.length), ...topics, sized(sampleBytes(dice)), Buffer.alloc(4)]);
}

function sampleScalar(name: string, type: ScalarType, dice: Dice): unknown {
  switch (type) {
    case 'bool':
      return dice.chance(30);
    case 'string':
      return dice.pick(/name$|topic|id$/i.test(name) && dice.chance(80) ? NAMES : TEXTS);
    case 'uuid':
      return dice.chance(50) ? '00000000-0000-0000-0000-000000000000' : '01234567-89ab-cdef-0123-456789abcdef';
    case 'bytes':
      return dice.chance(70) ? sampleSubscription(dice) : sampleBytes(dice);
    case 'records':
      return sampleBatch(dice);
    default:
      if (name === 'acks') return dice.pick([1, -1]);
      if (type !== 'int8' && dice.chance(5)) return dice.pick(EDGES[type]);
      if (/timeoutMs$|maxBytes$/i.test(name)) return 10_000;
      return dice.pick(type === 'int8' ? [0, 1, 2, 4] : [-1, 0, 0, 0, 1, 2]);
  }
}

function sampleValue(name: string, field: Field, version: number, dice: Dice): unknown {
  if (includesVersion(field.nullable, version) && dice.chance(30)) return null;
  if (field.type === 'struct') return sampleMessage(field.fields, version, dice);
  if (field.type !== 'array') return sampleScalar(name, field.type, dice);
  const { element } = field;
  return dice.list(dice.chance(10) ? 0 : 1, 2, () =>
    typeof element === 'string' ? sampleScalar(name, element, dice) : sampleMessage(element, version, dice),
  );
}

function sampleMessage(fields: Fields, version: number, dice: Dice): Record<string, unknown> {
  const present = Object.entries(fields).filter(([, field]) => includesVersion(field.versions, version));
  return Object.fromEntries(present.map(([name, field]) => [name, sampleValue(name, field, version, dice)]));
}

/** One whole frame for each version of each API. */
export function sampleRequests(apis: readonly Api[], dice: Dice): Buffer[] {
  return apis.flatMap((api) => {
    const { min, max } = rangeOf(api.versions);
    return Array.from({ length: max - min + 1 }, (_, index) => {
      const request = sampleMessage(api.request, min + index, dice);
      return Buffer.concat(codecFor(api, min + index).encodeRequest(1, 'fuzz', request as never));
    });
  });
}
