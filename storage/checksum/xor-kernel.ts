/**
 * One loop in WebAssembly, the only way to reach vector instructions from Node with no addon. It is assembled here, so
 * that no compiler and no opaque binary is needed. Codes are those of the WebAssembly specification's binary format.
 */

/**
 * For each 16 bytes from `target` up to `end`, in rising order, XORs in the bytes that lie at each of the kernel's
 * offsets from `source`, which advances in step. The distance to `end` must be one or more whole rounds.
 */
export type XorLoop = (target: number, source: number, end: number) => void;

export interface XorKernel {
  /** One page of 64 KiB, in which the loop's arguments are positions. */
  readonly memory: Buffer;
  readonly run: XorLoop;
}

/** The part of the global that is used. Node's types leave it out. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: { memory: { buffer: ArrayBuffer }; run: XorLoop } };
};

const VECTOR_BYTES = 16;
/** Four vectors to a round, or the loop's own steps would take as long as its work. */
const ROUND_POSITIONS = [0, 1, 2, 3].map((vector) => vector * VECTOR_BYTES);
export const ROUND_BYTES = ROUND_POSITIONS.length * VECTOR_BYTES;

const MAGIC_AND_VERSION = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const Section = { types: 1, functions: 3, memories: 5, exports: 7, code: 10 } as const;
const Type = { i32: 0x7f, function: 0x60, none: 0x40 } as const;
const Export = { function: 0, memory: 2 } as const;
const Op = {
  loop: 0x03,
  end: 0x0b,
  branchIf: 0x0d,
  get: 0x20,
  set: 0x21,
  constant: 0x41,
  isBelow: 0x49,
  add: 0x6a,
} as const;
const VectorOp = { load: [0xfd, 0x00], store: [0xfd, 0x0b], xor: [0xfd, 0x51] } as const;
const Local = { target: 0, source: 1, end: 2 } as const;
const UNALIGNED = 0;

function unsigned(value: number): number[] {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...unsigned(value >>> 7)];
}

const sized = (bytes: readonly number[]): number[] => [...unsigned(bytes.length), ...bytes];
const list = (...items: (readonly number[])[]): number[] => [items.length, ...items.flat()];
const section = (id: number, ...items: (readonly number[])[]): number[] => [id, ...sized(list(...items))];
const name = (text: string): number[] => sized([...Buffer.from(text)]);
const load = (local: number, offset: number): number[] => [
  ...[Op.get, local],
  ...[...VectorOp.load, UNALIGNED, ...unsigned(offset)],
];
/** A constant is signed, so 64 takes a second byte. */
const ROUND_CONSTANT = [Op.constant, ROUND_BYTES | 0x80, 0];
const advance = (local: number): number[] => [Op.get, local, ...ROUND_CONSTANT, Op.add, Op.set, local];

function xorVector(position: number, offsets: readonly number[]): number[] {
  return [
    [Op.get, Local.target],
    load(Local.target, position),
    ...offsets.map((offset) => [...load(Local.source, position + offset), ...VectorOp.xor]),
    [...VectorOp.store, UNALIGNED, ...unsigned(position)],
  ].flat();
}

function loopOver(offsets: readonly number[]): number[] {
  return [
    [Op.loop, Type.none],
    ...ROUND_POSITIONS.map((position) => xorVector(position, offsets)),
    advance(Local.target),
    advance(Local.source),
    [Op.get, Local.target, Op.get, Local.end, Op.isBelow, Op.branchIf, 0],
    [Op.end],
  ].flat();
}

/** Undefined where WebAssembly, its vector instructions or address space for its memory cannot be had. */
export function assembleXorKernel(offsets: readonly number[]): XorKernel | undefined {
  const [noLocals, noResults, exactlyOnePage] = [list(), list(), [1, 1, 1]];
  const bytes = Uint8Array.from([
    ...MAGIC_AND_VERSION,
    ...section(Section.types, [Type.function, ...list([Type.i32], [Type.i32], [Type.i32]), ...noResults]),
    ...section(Section.functions, [0]),
    ...section(Section.memories, exactlyOnePage),
    ...section(Section.exports, [...name('run'), Export.function, 0], [...name('memory'), Export.memory, 0]),
    ...section(Section.code, sized([...noLocals, ...loopOver(offsets), Op.end])),
  ]);
  try {
    const { memory, run } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
    return { memory: Buffer.from(memory.buffer), run };
  } catch {
    return undefined;
  }
}
