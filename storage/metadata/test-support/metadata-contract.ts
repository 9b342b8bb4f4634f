import fc from 'fast-check';
import { MemoryMetadataStore } from '../memory/memory-metadata-store.ts';
import { ABSENT, MAX_KEY_BYTES, MAX_VALUE_BYTES } from '../metadata-store.ts';

export const put = (key, text = key, more = {}) => ({ type: 'put', key, value: Buffer.from(text), ...more });
export const entry = (key, text, version) => ({ key, value: Buffer.from(text), version });
export const keysOf = async (store, parent) => (await store.list(parent)).map(({ key }) => key);
export const CONFLICT = { code: 'VERSION_CONFLICT' };

/** What every metadata store must do. `open` gives an empty one. */
export function testMetadataContract(t, name, open) {
  const test = (title, body) =>
    t.test(`${name}: ${title}`, async (t) => {
      const store = await open(t);
      await body(t, store).finally(() => store.close());
    });

  test('versions count puts, and start again after a delete', async (t, store) => {
    t.equal(await store.get('a'), undefined);
    await store.commit([put('a', 'one', { ifVersion: ABSENT })]);
    await store.commit([put('a', '')]);
    t.strictSame(await store.get('a'), entry('a', '', 2));
    await store.commit([
      { type: 'delete', key: 'a', ifVersion: 2 },
      { type: 'delete', key: 'missing' },
    ]);
    t.equal(await store.get('a'), undefined);
    await store.commit([put('a', 'again', { ephemeral: true })]);
    t.strictSame(await store.get('a'), entry('a', 'again', 1));
  });

  test('a conflict applies none of the writes', async (t, store) => {
    await store.commit([put('a')]);
    for (const stale of [
      put('a', 'x', { ifVersion: ABSENT }),
      { type: 'delete', key: 'a', ifVersion: 2 },
      { type: 'check', key: 'missing', ifVersion: 1 },
    ]) {
      await t.rejects(store.commit([put('b'), stale, put('c')]), CONFLICT);
    }
    t.strictSame(await store.list(''), [entry('a', 'a', 1)]);
  });

  test('commits made together apply and settle in call order', async (t, store) => {
    const settled = [];
    const commits = [0, 1, 1, 2].map((ifVersion, index) =>
      store.commit([put('a', `${index}`, { ifVersion })]).then(
        () => settled.push(`${index} kept`),
        (error) => settled.push(`${index} ${error.code}`),
      ),
    );
    await Promise.all(commits);
    t.strictSame(settled, ['0 kept', '1 kept', '2 VERSION_CONFLICT', '3 kept']);
    t.strictSame(await store.get('a'), entry('a', '3', 3));
  });

  test('list gives the direct children that have a value, in key order', async (t, store) => {
    const keys = ['t/b', 't/a-', 't/a/x', 't/a', 't/c/x/y', 't', 't-/a', 't0/a', 't/~z', 't/B'];
    await store.commit(keys.map((key) => put(key)));
    t.strictSame(await keysOf(store, 't'), ['t/B', 't/a', 't/a-', 't/b', 't/~z']);
    t.strictSame(await keysOf(store, 't/c/x'), ['t/c/x/y']);
    t.strictSame(await keysOf(store, 't/c'), []);
    t.strictSame(await keysOf(store, ''), ['t']);
  });

  test('values that were read or written stay apart from the stored ones', async (t, store) => {
    const write = put('p/a', 'one');
    await store.commit([write, put('p/b', 'two')]);
    const first = await store.get('p/a');
    for (const { value } of [write, await store.get('p/b'), ...(await store.list('p'))]) value.fill(0);
    t.equal(first.value.toString(), 'one');
    t.strictSame(await store.list('p'), [entry('p/a', 'one', 1), entry('p/b', 'two', 1)]);
  });

  test('keys and values at the bounds fit, and those beyond are refused', async (t, store) => {
    const longest = 'k'.repeat(MAX_KEY_BYTES);
    await store.commit([put(longest, 'v'.repeat(MAX_VALUE_BYTES), { ephemeral: true })]);
    t.equal((await store.get(longest)).value.length, MAX_VALUE_BYTES);
    for (const key of [`${longest}k`, longest.repeat(3), '/a', 'a/', 'a//b', 'é', 'a\0b']) {
      await t.rejects(store.commit([put('b'), put(key)]), RangeError);
      await t.rejects(store.get(key), RangeError);
      await t.rejects(store.list(key), RangeError);
    }
    await t.rejects(store.commit([put('b', 'v'.repeat(MAX_VALUE_BYTES + 1))]), RangeError);
    t.equal(await store.get('b'), undefined);
  });

  test('a watch reports committed changes to direct children until it is stopped', async (t, store) => {
    const seen = [];
    const stop = store.watch('t', (key) => seen.push(key));
    await store.commit([put('t/a'), put('t'), put('t/a/x'), put('u/a')]);
    await t.rejects(store.commit([put('t/b', '', { ifVersion: 7 })]), CONFLICT);
    await store.commit([
      { type: 'check', key: 't/a', ifVersion: 1 },
      { type: 'delete', key: 't/missing' },
    ]);
    await store.commit([{ type: 'delete', key: 't/a' }]);
    stop();
    await store.commit([put('t/c')]);
    t.strictSame(seen, ['t/a', 't/a']);
  });

  test('close finishes earlier commits and refuses later calls', async (t, store) => {
    await t.resolves(Promise.all([store.commit([put('a')]), store.close()]));
    for (const call of [() => store.get('a'), () => store.list('a'), () => store.commit([put('a')])]) {
      await t.rejects(call, { code: 'CLOSED' });
    }
  });
}

export function testAgainstMemoryStore(t, name, open) {
  t.test(`${name}: gives the same answers as the memory store to any commits`, async (t) => {
    const store = await open(t);
    const key = fc.constantFrom('a', 'a/a', 'a/b', 'a/a/a', 'a-', 'b/a');
    const version = fc.nat(2);
    const ifVersion = fc.option(version, { nil: undefined, freq: 2 });
    const value = fc.string().map((text) => Buffer.from(text));
    const write = fc.oneof(
      fc.record({ type: fc.constant('put'), key, value, ifVersion, ephemeral: fc.boolean() }),
      fc.record({ type: fc.constant('delete'), key, ifVersion }),
      fc.record({ type: fc.constant('check'), key, ifVersion: version }),
    );
    const stores = [new MemoryMetadataStore(), store];
    const answersOf = async (store, commits) => ({
      outcomes: await Promise.all(commits.map((writes) => store.commit(writes).catch((error) => error.message))),
      lists: await Promise.all(['', 'a', 'a/a', 'b'].map((parent) => store.list(parent))),
    });
    const answers = [[], []];
    for (const commits of fc.sample(fc.array(fc.array(write, { maxLength: 3 })), { seed: 1, numRuns: 60 })) {
      for (const [index, store] of stores.entries()) answers[index].push(await answersOf(store, commits));
    }
    await store.close();
    t.strictSame(answers[1], answers[0]);
  });
}
