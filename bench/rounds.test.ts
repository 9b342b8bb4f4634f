import { join } from 'node:path';
import t from 'tap';
import { headrace } from './brokers.ts';
import { DEFAULT_SETTINGS } from './options.ts';
import { discard, failures, loadJson, saveJson } from './results.ts';
import { completeTurns } from './rounds.ts';
import { resultsOf, row, sample } from './test-support/figures.ts';
import { takeTurn } from './turn.ts';

const TURN = {
  round: 1,
  broker: headrace([]),
  protocol: 'kafka',
  durability: 'os',
  warmUpRows: [],
  rows: ['a', 'b', 'c'].map((name) => row(name)),
};

/** Completes `results` on a broker that fails at the row named, and returns the rows that each process was given. */
async function complete(results, { failAt = '', save = () => {} } = {}) {
  const processes = [];
  const take = async ({ rows }, recorder) => {
    processes.push(rows.map(({ name }) => name).join(''));
    recorder.footprint({ startMs: processes.length, idleResidentBytes: 1 });
    for (const each of rows) {
      if (each.name === failAt) return recorder.outcome(each, { failure: 'hung' });
      recorder.outcome(each, { sample: sample() });
    }
  };
  await completeTurns([TURN], results, take, save);
  return processes;
}

t.test('the rows after a failed one get a new process, and the failure stays', async (t) => {
  const results = resultsOf();
  t.same(await complete(results, { failAt: 'b' }), ['abc', 'c']);
  t.same(
    results.footprints.map(({ startMs }) => startMs),
    [1],
    'a round counts one start',
  );
  t.same(await complete(results), [], 'continuing runs nothing');
  t.same(failures(results), [{ row: 'b', broker: 'headrace', round: 1, failure: 'hung' }]);
});

t.test('an interrupted run is continued from its file', async (t) => {
  const file = join(t.testdir(), 'results.json');
  const results = resultsOf();
  const save = () => {
    saveJson(file, results);
    if (results.runs.length === 1) throw new Error('interrupted');
  };
  await t.rejects(complete(results, { save }), /interrupted/);
  t.same(await complete(loadJson(file)), ['bc']);
});

t.test('only what is discarded is measured again', async (t) => {
  const results = { ...resultsOf(), growth: { markdown: '', met: true } };
  await complete(results);
  t.same(discard(results, /^b$/), ['b']);
  t.same(await complete(results), ['b']);
  t.same(discard(results, /start|growth/i), ['Start and idle', 'Growth']);
  t.same(await complete(results), [''], 'a start needs no rows');
  t.same([results.runs.length, results.footprints.length, results.growth], [3, 1, undefined]);
});

t.test('a broker that does not start fails every row of its turn', async (t) => {
  t.capture(console, 'error');
  const start = () => Promise.reject(new Error('It failed', { cause: new Error('no port\nand a long log') }));
  const results = resultsOf();
  const take = (turn, recorder) => takeTurn(turn, DEFAULT_SETTINGS, recorder, new AbortController().signal);
  await completeTurns([{ ...TURN, broker: { ...TURN.broker, start } }], results, take, () => {});
  t.same(
    failures(results).map((run) => `${run.row}: ${run.failure}`),
    ['a: no port', 'b: no port', 'c: no port'],
  );
});
