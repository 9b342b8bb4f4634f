import t from 'tap';
import { Tally } from './tally.ts';
import { judge } from './verdict.ts';

const MIB = 2 ** 20;
const LEVEL = {
  heapBytes: 30 * MIB,
  externalBytes: 20 * MIB,
  residentBytes: 150 * MIB,
  descriptors: 50,
  diskBytes: 90 * MIB,
};

/** The measures that are not flat, over 60 samples of which `measure` lies `excess(round)` above its level. */
function growing(measure, excess) {
  const samples = Array.from({ length: 60 }, (_, round) => ({ ...LEVEL, [measure]: LEVEL[measure] + excess(round) }));
  return judge(samples).flatMap((finding) => (finding.isFlat ? [] : finding.measure));
}

t.test('a slow leak of any kind fails the verdict', async (t) => {
  const perRound = {
    heapBytes: 0.1 * MIB,
    externalBytes: 0.4 * MIB,
    residentBytes: 1.5 * MIB,
    descriptors: 0.4,
    diskBytes: 4 * MIB,
  };
  for (const [measure, step] of Object.entries(perRound)) {
    t.same(
      growing(measure, (round) => step * round),
      [measure],
    );
  }
  t.same(
    growing('heapBytes', (round) => (round > 50 ? 3 * MIB : 0)),
    ['heapBytes'],
    'also one that starts late',
  );
  t.same(
    growing('descriptors', () => Number.NaN),
    ['descriptors'],
    'as does a measure that is missing',
  );
  t.throws(() => judge([LEVEL, LEVEL]), RangeError);
});

t.test('warming up, a sawtooth and one spike pass', async (t) => {
  t.same(
    growing('heapBytes', (round) => Math.min(round, 19) * MIB),
    [],
  );
  t.same(
    growing('diskBytes', (round) => (round % 7) * 10 * MIB),
    [],
  );
  t.same(
    growing('residentBytes', (round) => (round === 59 ? 500 * MIB : 0)),
    [],
  );
});

t.test('a tally notices a message that is lost, repeated, out of order, damaged or aborted', async (t) => {
  const checking = (deliver) => () => {
    const tally = new Tally();
    for (const message of deliver(tally.batch(3, 20), tally)) tally.receive(message);
    tally.check();
  };
  t.doesNotThrow(checking((all) => all));
  t.throws(
    checking(([a, b]) => [a, b]),
    /2 of 3 messages arrived/,
  );
  t.throws(
    checking(([a, b]) => [a, b, b]),
    /message 1 came in place of 2/,
  );
  t.throws(
    checking(([a, b, c]) => [a, c, b]),
    /message 2 came in place of 1/,
  );
  t.throws(
    checking(([a, b, c]) => [a, b, c.subarray(0, -1)]),
    /damaged/,
  );
  t.throws(
    checking(([a, b], tally) => [a, b, tally.forbidden(20)]),
    /aborted/,
  );
  t.throws(() => new Tally().check(), /0 of 0/);
});
