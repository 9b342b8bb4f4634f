import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { Parser } from 'tap-parser';
import { startBroker } from '../../src/index.ts';
import { runProgram } from '../support/programs.ts';
import { NEEDS_MANAGEMENT } from '../support/target.ts';
import { junitOf, markdownOf, tapOf } from './formats.ts';
import { resultsOf } from './results.ts';
import { amqpSubject } from './subjects.ts';

const OUTPUT = `TAP version 14
ok 1 - passes # time=1500ms
# Subtest: fails <b>|
    ok 1 - first
    not ok 2 - should be "equal" \u0001
      ---
      at: { fileName: a.ts, lineNumber: 7 }
      ...
    1..2
not ok 2 - fails <b>|
# Subtest: is managed
    not ok 1 - ${NEEDS_MANAGEMENT}
    1..1
not ok 3 - is managed
1..3
`;

t.test('each format tells passes, failures and tests that could not run apart', async (t) => {
  const files = [{ name: 'amqp/sample', tests: resultsOf(OUTPUT, false) }];
  const [, totals] = Parser.parse(tapOf(files)).find(([type]) => type === 'complete');
  t.hasStrict(totals, { count: 3, fail: 1, skip: 1 });
  const junit = junitOf(files);
  t.match(junit, '<testsuites tests="3" failures="1" skipped="1" time="1.500">');
  t.match(
    junit,
    'name="fails &#60;b&#62;|" time="0.000"><failure message="should be &#34;equal&#34; \ufffd, at a.ts:7">',
  );
  const markdown = markdownOf(files, 'X');
  t.match(markdown, '| amqp/sample | 1 | 1 | 1 |');
  t.match(markdown, '| amqp/sample | fails \\<b\\>\\| | should be "equal" \u0001, at a.ts:7 |');
});

t.test('a file that dies or runs nothing is a failure', async (t) => {
  const outcomesOf = (output, ok) => resultsOf(output, ok).map(({ outcome }) => outcome);
  t.strictSame(outcomesOf('ok 1 - a\n1..1\n', true), ['passed']);
  t.strictSame(outcomesOf('ok 1 - a\n1..1\n', false), ['passed', 'failed']);
  t.strictSame(outcomesOf('ok 1 - a\n', true), ['passed', 'failed']);
  t.strictSame(outcomesOf('', true), ['failed']);
});

t.test('a management port that cannot be used is named as the cause', async (t) => {
  const broker = await startBroker({ logLevel: 'silent' });
  t.teardown(() => broker.stop());
  const { amqp, http } = broker.endpoints;
  await t.rejects(amqpSubject(amqp, `${http}/elsewhere`), /^--management /);
  await t.rejects(amqpSubject('127.0.0.1:5672', undefined), /amqp:\/\//);
});

t.test('the command tests the broker that it is given, as the user in the URL', async (t) => {
  const broker = await startBroker({ profile: 'test', logLevel: 'silent', adminUser: 'ann', adminPassword: 's@cret' });
  t.teardown(() => broker.stop());
  const { kafka, amqp, http } = broker.endpoints;
  const out = t.testdir();
  const target = ['--kafka', kafka, '--amqp', amqp.replace('//', '//ann:s%40cret@'), '--management', http];
  const script = fileURLToPath(new URL('run.ts', import.meta.url));
  const args = ['--import', 'tsx', script, ...target, '--only', 'kafka/topics', 'amqp/content', '--out', out];
  await runProgram({ command: process.execPath, args });
  const markdown = readFileSync(join(out, 'compat.md'), 'utf8');
  t.match(markdown, `Headrace at ${kafka} and Headrace at ${amqp}: `);
  t.match(markdown, /kafka\/topics \| [1-9]\d* \| 0 \| 0 \|\n\| amqp\/content \| [1-9]\d* \| 0 \| 0 \|/);
});
