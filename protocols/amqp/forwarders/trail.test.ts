import { randomUUID } from 'node:crypto';
import t from 'tap';
import { textField } from '../wire/field-value.ts';
import { encodeProperties } from '../wire/properties.ts';
import { hasBeenIn, MAX_TRAIL_TOPICS, TRAIL_HEADER, withTrail } from './trail.ts';

const [a, b, c] = [randomUUID(), randomUUID(), randomUUID()];
const plain = encodeProperties({ messageId: TRAIL_HEADER });

t.test('a trail holds the topics that were added, each once', async (t) => {
  const properties = withTrail(withTrail(plain, a), b);
  t.strictSame([hasBeenIn(plain, a), ...[a, b, c].map((id) => hasBeenIn(properties, id))], [false, true, true, false]);
  t.equal(withTrail(properties, a), properties);
});

t.test('a full trail grows no further, and keeps its message out of every topic', async (t) => {
  const almost = Array.from({ length: MAX_TRAIL_TOPICS - 1 }, () => randomUUID()).reduce(withTrail, plain);
  const full = withTrail(almost, a);
  t.strictSame([hasBeenIn(almost, b), hasBeenIn(full, b)], [false, true]);
  t.equal(withTrail(full, b), full);
});

t.test('a header that is no trail is replaced', async (t) => {
  for (const field of [textField(','.repeat(100)), textField('x'.repeat(5000)), { type: 'I', value: 1 } as const]) {
    const properties = encodeProperties({ headers: new Map([[TRAIL_HEADER, field]]) });
    t.equal(hasBeenIn(properties, a), false);
    t.strictSame(withTrail(properties, a), withTrail(encodeProperties({}), a));
  }
});
