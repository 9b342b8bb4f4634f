import t from 'tap';
import { feed } from './feed.ts';
import { DEFAULT_BOUNDS, supervise } from './supervise.ts';
import { targetNames, targetUrl } from './target.ts';

t.setTimeout(180_000);

const planted = (name) => ({ url: new URL(`./planted/${name}.ts`, import.meta.url).href, seed: 'quick', inputs: 500 });

for (const name of targetNames()) {
  t.test(`${name} parses or refuses mutated input`, async (t) => {
    t.strictSame((await feed({ url: targetUrl(name), seed: 'quick', inputs: 2000 })).findings, []);
  });
}

t.test("an error that is not the parser's own is found, and its number replays it", async (t) => {
  const { findings } = await feed(planted('wrong-error'));
  t.match(findings, [{ description: /RangeError/ }]);
  const replay = await feed({ ...planted('wrong-error'), at: findings[0].at });
  t.equal(replay.inputs, 1);
  t.equal(replay.findings[0].description.split('\n').at(-1), findings[0].description.split('\n').at(-1));
});

t.test('a target that refuses every input fails', async (t) => {
  t.match((await feed(planted('refuses-all'))).findings, [{ description: /0 of 500 inputs were accepted/ }]);
});

t.test('a crash, a hang and runaway memory are found, each with its input', async (t) => {
  const [{ at }] = (await feed(planted('wrong-error'))).findings;
  const capBytes = 192 * 2 ** 20;
  for (const [name, description, bounds] of [
    ['crash', /ended with SIGKILL/, {}],
    ['hang', /^hang/, { hangMs: 500 }],
    ['runaway-buffers', /SIGKILL\nrunaway memory/, { capBytes }],
    ['untouched-buffer', /runaway memory/, { capBytes }],
  ]) {
    const { findings } = await supervise(planted(name), { ...DEFAULT_BOUNDS, ...bounds });
    t.match(findings, [{ description }], name);
    t.equal(findings[0].at, at);
  }
});
