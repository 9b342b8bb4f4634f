import type { Dice } from './dice.ts';

type Mutation = (bytes: Buffer, at: number, dice: Dice) => Buffer;

/** Where lengths, counts and offsets change their meaning. */
const EDGES = [0, 1, 2, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x10_0000, 0x3fff_ffff, 0x7fff_ffff];
const SIGNED_EDGES = [...EDGES, ...EDGES.map((edge) => -edge - 1)].map(BigInt);
const LONG_EDGES = [...SIGNED_EDGES, 2n ** 32n, 2n ** 53n, 2n ** 63n - 1n, -(2n ** 63n)];
const MAX_RUN_BYTES = 32;
const MAX_REPEATS = 2000;

function replace(bytes: Buffer, at: number, removed: number, added: Buffer): Buffer {
  return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
}

function overwrite(bytes: Buffer, at: number, added: Buffer): Buffer {
  added.copy(bytes, at);
  return bytes;
}

function edgeInteger(dice: Dice): Buffer {
  const width = dice.pick([1, 2, 4, 4, 8]);
  const whole = Buffer.alloc(8);
  whole.writeBigInt64BE(dice.pick(width === 8 ? LONG_EDGES : SIGNED_EDGES));
  const integer = whole.subarray(8 - width);
  return dice.chance(20) ? integer.reverse() : integer;
}

function edgeVarint(dice: Dice): Buffer {
  const groups: number[] = [];
  let left = BigInt.asUintN(dice.pick([32, 64]), dice.pick(LONG_EDGES));
  for (; left >= 0x80n; left >>= 7n) groups.push(Number(left & 0x7fn) | 0x80);
  return Buffer.from([...groups, Number(left)]);
}

function runOf(bytes: Buffer, dice: Dice): Buffer {
  const start = dice.below(bytes.length);
  return Buffer.from(bytes.subarray(start, start + 1 + dice.below(MAX_RUN_BYTES)));
}

/** These keep the length, so what encloses the change stays sound and the parser gets as far as the change. */
const IN_PLACE: Mutation[] = [
  (bytes, at, dice) => overwrite(bytes, at, Buffer.of((bytes[at] ?? 0) ^ (1 << dice.below(8)))),
  (bytes, at, dice) => overwrite(bytes, at, Buffer.of((bytes[at] ?? 0) + dice.pick([-2, -1, 1, 2]))),
  (bytes, at, dice) => overwrite(bytes, at, dice.bytes(1)),
  (bytes, at, dice) => overwrite(bytes, at, edgeInteger(dice)),
  (bytes, at, dice) => overwrite(bytes, at, edgeVarint(dice)),
  (bytes, at, dice) => overwrite(bytes, at, runOf(bytes, dice)),
];

const RESIZING: Mutation[] = [
  (bytes, at) => bytes.subarray(0, at),
  (bytes, at, dice) => replace(bytes, at, 1 + dice.below(MAX_RUN_BYTES), Buffer.alloc(0)),
  (bytes, at, dice) => replace(bytes, at, 0, dice.bytes(1 + dice.below(8))),
  (bytes, at, dice) => replace(bytes, at, 1, edgeVarint(dice)),
  (bytes, at, dice) => replace(bytes, at, 0, runOf(bytes, dice)),
  (bytes, at, dice) => {
    const run = bytes.subarray(at, at + 1 + dice.below(8));
    return run.length === 0 ? bytes : replace(bytes, at, 0, Buffer.alloc(run.length * dice.below(MAX_REPEATS), run));
  },
];

/** A copy with a few changes. `sample` is left as it is. */
export function mutateBytes(sample: Buffer, dice: Dice): Buffer {
  let bytes: Buffer = Buffer.from(sample);
  for (let left = dice.pick([1, 1, 1, 2, 2, 3, 8]); left > 0; left--) {
    bytes = dice.pick(dice.chance(70) ? IN_PLACE : RESIZING)(bytes, dice.below(bytes.length), dice);
  }
  return bytes.equals(sample) ? mutateBytes(sample, dice) : bytes;
}

/** With its length before it, in four bytes. */
export function sized(...parts: Buffer[]): Buffer {
  const whole = Buffer.concat([Buffer.alloc(4), ...parts]);
  whole.writeUInt32BE(whole.length - 4);
  return whole;
}

/** Mutates a frame that begins with its length, which stays true in most inputs. */
export function mutateSized(frame: Buffer, dice: Dice): Buffer {
  return dice.chance(95) ? sized(mutateBytes(frame.subarray(4), dice)) : mutateBytes(frame, dice);
}

/** As a socket might deliver it. The cuts depend on the bytes alone, so an input always replays in the same way. */
export function inChunks(input: Buffer): Buffer[] {
  const cut = (input.at(-2) ?? 0) % (input.length || 1);
  return input.length % 2 === 0 || cut === 0 ? [input] : [input.subarray(0, cut), input.subarray(cut)];
}
