// The CRC of two runs of bytes, one after the other, is the first's times x to the power of the second's bits, plus the
// second's. Polynomials here have their lowest power in the highest bit, as the CRC does.
import { CASTAGNOLI } from './portable-crc.ts';

const ONE = 1 << 31;
const X_TO_THE_8 = ONE >>> 8;
const DIGITS = 256;

function multiply(left: number, right: number): number {
  let product = 0;
  for (let rest = left | 0, term = right | 0; rest !== 0; rest <<= 1) {
    product ^= term & (rest >> 31);
    term = (term >>> 1) ^ (CASTAGNOLI & -(term & 1));
  }
  return product;
}

/** For each place of a length in base 256, what each digit multiplies a CRC by. Grows as longer lengths are seen. */
const factorsByPlace: Int32Array[] = [];

function factorsAt(place: number): Int32Array {
  const known = factorsByPlace[place];
  if (known) return known;
  const lower = place === 0 ? undefined : factorsAt(place - 1);
  const step = lower ? multiply(lower[DIGITS - 1] as number, lower[1] as number) : X_TO_THE_8;
  const factors = new Int32Array(DIGITS).fill(ONE);
  for (let digit = 1; digit < DIGITS; digit++) factors[digit] = multiply(factors[digit - 1] as number, step);
  factorsByPlace[place] = factors;
  return factors;
}

/** The CRC-32C of a whole from those of its two parts, without reading either. */
export function joinCrc32c(first: number, second: number, secondBytes: number): number {
  let shifted = first;
  for (let place = 0, rest = secondBytes; rest > 0; place++, rest >>>= 8) {
    shifted = multiply(shifted, factorsAt(place)[rest % DIGITS] as number);
  }
  return (shifted ^ second) >>> 0;
}
