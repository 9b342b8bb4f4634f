import { randomInt } from 'node:crypto';
import { murmur3 } from '../../protocols/native/wire/murmur3.ts';
import { oneOf, wholeNumber } from './errors.ts';

/** `javaString` is the default of Pulsar's Java and Go clients. Each hash has its sign bit cleared. */
const HASHES = {
  javaString(key: string): number {
    let hash = 0;
    for (let index = 0; index < key.length; index++) hash = (Math.imul(hash, 31) + key.charCodeAt(index)) | 0;
    return hash & 0x7fffffff;
  },
  murmur3: (key: string): number => murmur3(Buffer.from(key)),
};

export type Hashing = keyof typeof HASHES;
export type Key = string | Uint8Array;
export type Router = (key: Key | undefined, partitionCount: number) => number;
/** The named ones differ only for messages without a key. */
export type Routing = 'roundRobin' | 'singlePartition' | Router;

/** As it is sent, and as Java's client hashes it. */
export const keyText = (key: Key): string => (typeof key === 'string' ? key : Buffer.from(key).toString('base64'));

export function createRouter(routing: Routing = 'roundRobin', hashing: Hashing = 'javaString'): Router {
  if (typeof routing === 'function')
    return (key, count) => wholeNumber("a router's choice", routing(key, count), 0, count - 1);
  const hash = oneOf('hashing', HASHES, hashing);
  let turn = randomInt(2 ** 30);
  let chosen: number | undefined;
  const unkeyed = oneOf(
    'routing',
    {
      roundRobin: (count: number) => turn++ % count,
      singlePartition(count: number) {
        chosen ??= turn % count;
        return chosen;
      },
    },
    routing,
  );
  return (key, count) => (key === undefined ? unkeyed(count) : hash(keyText(key)) % count);
}
