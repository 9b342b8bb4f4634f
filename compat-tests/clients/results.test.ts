import t from 'tap';
import { failuresOf, markdownTable, parseResult } from './results.ts';

const OUTPUT = 'plan\t1.2\t2\nchatter\npass\tproduce\tone\nfail\tgroups\ttwo\texpected 1\n';

t.test('checks are read from among other output', async (t) => {
  t.strictSame(parseResult('c', OUTPUT), {
    client: 'c',
    version: '1.2',
    checks: [
      { area: 'produce', name: 'one' },
      { area: 'groups', name: 'two', failure: 'expected 1' },
    ],
  });
});

t.test('a program that is silent, breaks off or exits badly fails', async (t) => {
  const reasons = (stdout, ending) => failuresOf(parseResult('c', stdout, ending).checks).map((c) => c.failure);
  t.strictSame(reasons(''), ['reported 0 checks, and planned none']);
  t.strictSame(reasons('plan\t1\t0\n'), ['reported 0 checks, and planned 0']);
  t.strictSame(reasons('plan\t1\t2\npass\ta\tb\n'), ['reported 1 checks, and planned 2']);
  t.strictSame(reasons('plan\t1\t1\npass\ta\tb\n', 'exited with code 3'), ['exited with code 3']);
  t.strictSame(reasons('plan\t1\t1\nfail\ta\tb\n'), ['']);
});

t.test('the table counts passes by area', async (t) => {
  const results = [parseResult('first', OUTPUT), parseResult('second', 'plan\t3\t1\npass\tproduce\tone\n')];
  t.strictSame(markdownTable(results).split('\n'), [
    '| Client | Version | Groups | Produce |',
    '| ------ | ------- | ------ | ------- |',
    '| first  | 1.2     | 0/1    | 1/1     |',
    '| second | 3       | -      | 1/1     |',
    '',
  ]);
});
