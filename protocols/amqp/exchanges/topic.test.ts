import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { EMPTY_TABLE } from '../wire/field-value.ts';
import { topic } from './topic.ts';

const words = (key: string) => (key === '' ? [] : key.split('.'));
const binding = (routingKey: string) => ({
  destinationType: 'queue',
  destination: 'q',
  routingKey,
  arguments: EMPTY_TABLE,
});
const message = (routingKey: string) => ({ routingKey, properties: Buffer.alloc(2) });

function fits([first, ...rest]: string[], key: string[]): boolean {
  if (first === undefined) return key.length === 0;
  if (first === '#') return fits(rest, key) || (key.length > 0 && fits([first, ...rest], key.slice(1)));
  return key.length > 0 && (first === '*' || first === key[0]) && fits(rest, key.slice(1));
}

t.test('the trie agrees with a naive matcher, after removals too', async (t) => {
  const keys = fc.array(fc.constantFrom('a', 'b', '', '*', '#'), { maxLength: 5 }).map((each) => each.join('.'));
  const patterns = fc.array(fc.tuple(keys.map(binding), fc.boolean()), { maxLength: 30, size: 'max' });
  const property = fc.property(patterns, fc.array(keys), (bindings, published) => {
    const router = topic.createRouter(EMPTY_TABLE);
    for (const [each] of bindings) router.add(each);
    for (const [each, isKept] of bindings) if (!isKept) router.remove(each);
    const kept = bindings.filter(([, isKept]) => isKept).map(([each]) => each.routingKey);
    for (const key of published) {
      const matched = [...router.match(message(key))].map((each) => each.routingKey);
      deepStrictEqual(matched.sort(), kept.filter((pattern) => fits(words(pattern), words(key))).sort());
    }
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 35, numRuns: 500 }));
});

t.test('a pattern that a backtracking matcher would never finish', async (t) => {
  const router = topic.createRouter(EMPTY_TABLE);
  router.add(binding(`${'#.a.'.repeat(60)}z`));
  t.equal([...router.match(message(`${'a.'.repeat(126)}b`))].length, 0);
  t.equal([...router.match(message(`${'a.'.repeat(126)}z`))].length, 1);
});

t.test('bindings that do not match add no work', async (t) => {
  const workAmong = (strangers: number) => {
    const router = topic.createRouter(EMPTY_TABLE);
    for (const pattern of ['orders.*.created', 'orders.#', '#.created', '*.eu.*']) router.add(binding(pattern));
    for (let n = 0; n < strangers; n++) {
      for (const pattern of [`t${n}.#`, `orders.r${n}.*`, `*.*.e${n}`, `#.e${n}`]) router.add(binding(pattern));
    }
    // The trie's edges are maps, so a lookup or an iteration is the only way to reach a node.
    const work = { get: 0, values: 0, entries: 0, [Symbol.iterator]: 0 };
    const originals = Reflect.ownKeys(work).map((name) => [name, Map.prototype[name]]);
    for (const [name, original] of originals) {
      Map.prototype[name] = function (key) {
        work[name] += name === 'get' ? 1 : this.size;
        return original.call(this, key);
      };
    }
    try {
      return { matches: [...router.match(message('orders.eu.created'))].length, work };
    } finally {
      for (const [name, original] of originals) Map.prototype[name] = original;
    }
  };
  const few = workAmong(1);
  deepStrictEqual(workAmong(5000), few);
  t.equal(few.matches, 4);
  t.ok(few.work.get > 0);
});
