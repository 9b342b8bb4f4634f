import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { resultsOf, row } from '../test-support/figures.ts';
import { judge } from '../verdicts.ts';
import { writePages } from './pages.ts';
import { renderPlot } from './plot.ts';
import { renderSections } from './sections.ts';
import { renderHeadlines } from './verdict-tables.ts';

const targets = [{ measure: 'throughput', atLeast: 2 }];
const ROWS = [row('Send, 1 B, os', { targets }), row('Send, 2 B, os', { targets }), row('Read <all>', { targets })];
const RESULTS = {
  ...resultsOf(
    ['Send, 1 B, os', 'headrace', [3000, 4000, 8000]],
    ['Send, 1 B, os', 'kafka', [1000]],
    ['Send, 2 B, os', 'headrace', [500, 1000, 3000]],
    ['Send, 2 B, os', 'kafka', [{ compilerCores: 0.5 }]],
    ['Read <all>', 'headrace', ['a gap']],
    ['Read <all>', 'kafka', [1000]],
  ),
  sittings: [{ startedAt: '2026-01-02T03:04:05Z', revision: 'abc', replaced: [] }],
  footprints: [{ broker: 'headrace', protocol: 'kafka', startMs: 250, idleResidentBytes: 64 * 1024 * 1024 }],
  growth: { markdown: '### Many topics', met: false },
};

t.test('the report shows results, misses, failures and a cold JVM', async (t) => {
  const { verdicts, details } = renderSections(ROWS, RESULTS);
  t.match(verdicts, 'Headrace meets 1 of 4 targets.');
  t.match(verdicts, '| Send, 1 B, os | Kafka, defaults | throughput ≥ 2x | 4x (3–8) | met |');
  t.match(verdicts, '| Send, 2 B, os | Kafka, defaults | throughput ≥ 2x | 1x (0.5–3) | ~ **missed** |');
  t.match(verdicts, '| Read <all> | Kafka, defaults | throughput ≥ 2x | a run failed | **missed** |');
  t.match(verdicts, '**Run 1 of Read <all> failed on headrace:** a gap');
  t.match(verdicts, 'understate Kafka:** Send, 2 B, os.');
  t.match(details, '| Send, 2 B, os | 1 (0.5–3) | 1 | ~1.00x | 1 / 1 |');
  t.match(details, '| Read <all> |  | 1 |  |', "a peer's figure stays in its own column");
});

t.test('the report says what was measured again', async (t) => {
  const later = { startedAt: '2026-01-03T00:00:00Z', revision: 'def', replaced: ['Read <all>'] };
  const setUp = (sittings) => renderSections(ROWS, { ...RESULTS, sittings })['set-up'];
  t.match(setUp(RESULTS.sittings), 'In one run, on 2026-01-02 at commit abc');
  t.match(setUp([...RESULTS.sittings, later]), 'Measured again on 2026-01-03 at commit def: Read <all>');
});

t.test('headlines merge like rows and keep the losses', async (t) => {
  const headlines = renderHeadlines(judge(ROWS, RESULTS));
  t.match(headlines, '| Send, 1 B or 2 B, os | Kafka, defaults | 1–4x the throughput | ≥ 2x | **1 of 2** |');
  t.match(headlines, '| Read <all> | Kafka, defaults | a run failed | ≥ 2x | **no** |');
});

t.test('the plot is logarithmic, with misses to the left of the target', async (t) => {
  const svg = renderPlot(judge(ROWS, RESULTS));
  const targetX = Number(/class="target" x1="(\d+)"/.exec(svg)[1]);
  const points = [...svg.matchAll(/<circle class="(\w+)" cx="(\d+)"/g)].map(([, kind, x]) => [kind, x - targetX]);
  const doubling = points[0][1];
  t.ok(doubling > 0);
  t.same(
    points,
    [
      ['met', doubling],
      ['missed', -doubling],
      ['missed', -doubling],
    ],
    'twice, half, and double the memory',
  );
  t.match(svg, 'Read &lt;all>');
});

t.test("the repository's pages are rewritten between their marks only", async (t) => {
  const paths = ['README.md', 'docs/performance.md'];
  const read = (root) => paths.map((path) => readFileSync(join(root, path), 'utf8'));
  const unmarked = (page) => page.replace(/<!-- ([\w-]+) -->.*?<!-- \/\1 -->/gs, '');
  const before = read(fileURLToPath(new URL('../..', import.meta.url)));
  const root = t.testdir({ 'README.md': before[0], docs: { 'performance.md': before[1] } });
  writePages(root, ROWS, RESULTS);
  const [readme, page] = read(root);
  t.same([readme, page].map(unmarked), before.map(unmarked));
  t.match(readme, 'first message 250 ms after it is started, and idles in 64 MiB.\nIt **misses**');
  t.match(page, '<!-- growth -->\n### Many topics\n<!-- /growth -->');
  t.match(readFileSync(join(root, 'docs/performance.svg'), 'utf8'), /^<svg /);
  writePages(root, ROWS, RESULTS);
  t.same(read(root), [readme, page], 'writing again changes nothing');
});

t.test('a missing mark leaves every page as it was', async (t) => {
  const page = ['verdicts', 'set-up', 'details', 'growth'].map((name) => `<!-- ${name} --><!-- /${name} -->`).join('');
  const root = t.testdir({ 'README.md': 'No marks', docs: { 'performance.md': page } });
  t.throws(() => writePages(root, ROWS, RESULTS), /no section "speed"/);
  t.equal(readFileSync(join(root, 'docs/performance.md'), 'utf8'), page);
});
