import { deepStrictEqual, strictEqual, throws } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { Unacknowledged } from './unacknowledged.ts';

const receiptFor = (tags: number[]) => ({ tags, part: (first, count) => receiptFor(tags.slice(first, first + count)) });
const tagsFrom = (first: number, count: number) => Array.from({ length: count }, (_, index) => first + index);

t.test('it answers as a plain list of tags would, whatever the runs and the order of answers', async (t) => {
  const kinds = fc.constantFrom('run', 'run', 'no ack', 'one', 'one', 'multiple', 'all', 'roll back');
  const steps = fc.array(fc.tuple(kinds, fc.nat(1000)), { maxLength: 200, size: 'max' });
  const property = fc.property(steps, (all) => {
    const unacknowledged = new Unacknowledged();
    let [held, answered, lastTag]: [number[], unknown[], number] = [[], [], 0];
    const take = (tag: number, multiple: boolean) => {
      if (tag > 0 && !held.includes(tag))
        return throws(() => unacknowledged.take(tag, multiple), /unknown delivery tag/);
      const expected = held.filter((each) => each === tag || (multiple && (each < tag || tag === 0)));
      const taken = unacknowledged.take(tag, multiple);
      for (const each of taken) deepStrictEqual(each.receipt.tags, tagsFrom(each.tag, each.count));
      deepStrictEqual(
        taken.flatMap(({ receipt }) => receipt.tags),
        expected,
      );
      held = held.filter((each) => !expected.includes(each));
      answered.push(...taken);
    };
    for (const [kind, number] of all) {
      if (kind === 'run') {
        const count = 1 + (number % 40);
        const tags = tagsFrom(unacknowledged.nextTag(count), count);
        strictEqual(tags[0], lastTag + 1);
        unacknowledged.add({ tag: tags[0], count, receipt: receiptFor(tags) });
        held.push(...tags);
        lastTag += count;
      } else if (kind === 'no ack') {
        lastTag = unacknowledged.nextTag();
      } else if (kind === 'roll back') {
        const recent = answered.slice(-3);
        unacknowledged.putBack(recent);
        held = [...held, ...recent.flatMap(({ receipt }) => receipt.tags)].sort((a, b) => a - b);
        answered = [];
      } else {
        take(kind === 'all' ? 0 : Math.max(1, lastTag + 1 - (number % 90)), kind !== 'one');
      }
      strictEqual(unacknowledged.size, held.length);
    }
    take(0, true);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 6 }));
});
