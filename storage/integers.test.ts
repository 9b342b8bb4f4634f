import fc from 'fast-check';
import t from 'tap';
import * as integers from './integers.ts';

const own = { ...integers };
const READERS = {
  readUint16: (bytes, at) => bytes.readUInt16BE(at),
  readInt16: (bytes, at) => bytes.readInt16BE(at),
  readInt32: (bytes, at) => bytes.readInt32BE(at),
  readUint32: (bytes, at) => bytes.readUInt32BE(at),
  readUint48: (bytes, at) => bytes.readUIntBE(at, 6),
};
const WRITERS = {
  writeInt16: (bytes, value, at) => bytes.writeInt16BE(value, at),
  writeInt32: (bytes, value, at) => bytes.writeInt32BE(value, at),
  writeUint32: (bytes, value, at) => bytes.writeUInt32BE(value, at),
  writeUint48: (bytes, value, at) => bytes.writeUIntBE(value, at, 6),
};
const position = fc.integer({ min: -2, max: 9 });

function outcomeOf(call) {
  try {
    return call();
  } catch (error) {
    return error instanceof RangeError ? 'refused' : error;
  }
}

t.test("reads and refusals are those of Buffer's methods", async (t) => {
  for (const [name, reference] of Object.entries(READERS)) {
    const agrees = fc.property(fc.uint8Array({ minLength: 8, maxLength: 8 }), position, (array, at) => {
      const bytes = Buffer.from(array);
      return outcomeOf(() => own[name](bytes, at)) === outcomeOf(() => reference(bytes, at));
    });
    t.doesNotThrow(() => fc.assert(agrees, { seed: 1, numRuns: 300 }), name);
  }
});

t.test("writes and refusals are those of Buffer's methods", async (t) => {
  const nearEdge = fc
    .tuple(fc.constantFrom(0, 2 ** 15, -(2 ** 15), 2 ** 31, -(2 ** 31), 2 ** 32, 2 ** 40, 2 ** 48), fc.nat(4))
    .map(([edge, step]) => edge + step - 2);
  const written = (write, value, at) =>
    outcomeOf(() => {
      const bytes = Buffer.alloc(8);
      write(bytes, value, at);
      return bytes.toString('hex');
    });
  for (const [name, reference] of Object.entries(WRITERS)) {
    const agrees = fc.property(
      fc.oneof(nearEdge, fc.integer()),
      position,
      (value, at) => written(own[name], value, at) === written(reference, value, at),
    );
    t.doesNotThrow(() => fc.assert(agrees, { seed: 1, numRuns: 500 }), name);
  }
});
