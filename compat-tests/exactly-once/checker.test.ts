import t from 'tap';
import { differences } from './checker.ts';

t.test('the checker notices each way in which output can be wrong', async (t) => {
  const expected = ['a', 'b', 'c'];
  t.strictSame(differences(['a', 'b', 'c'], expected), []);
  t.strictSame(differences(['a', 'c'], expected), ['1 lost: b']);
  t.strictSame(differences(['a', 'b', 'b', 'c'], expected), ['1 repeated: b']);
  t.strictSame(differences(['a', 'x', 'b', 'c'], expected), ['1 never committed: x']);
  t.strictSame(differences(['b', 'a', 'c'], expected), ['2 out of order: b, a']);
});
