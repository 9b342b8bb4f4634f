import t from 'tap';
import { filterByName, MAX_MATCHING_MS } from './matching-time.ts';

const NAMES = Array.from({ length: 100 }, (_, index) => String(index));

/** Resolves to the outcome, and to how many names were tried before and after other work had a turn. */
async function filterTaking(t, msPerName) {
  let nowMs = 0;
  let tried = 0;
  let triedInFirstTurn = 0;
  const { restore } = t.capture(performance, 'now', () => nowMs);
  setImmediate(() => {
    triedInFirstTurn = tried;
  });
  const matches = (name) => {
    nowMs += msPerName;
    return ++tried && name.endsWith('99');
  };
  const outcome = await filterByName(NAMES, String, matches, String).catch(String).finally(restore);
  return { outcome, tried, triedInFirstTurn };
}

t.test('a slow pattern gives other clients turns', async (t) => {
  t.strictSame(await filterTaking(t, 2), { outcome: ['99'], tried: 100, triedInFirstTurn: 3 });
});

t.test('a pattern is refused as soon as it has used up its time', async (t) => {
  t.match(await filterTaking(t, MAX_MATCHING_MS / 10), { outcome: /limit of 2000 ms/, tried: 11 });
});
