import t from 'tap';
import { PAGE_BYTES } from './file-index.ts';
import { PageCache } from './page-cache.ts';

const rows = Buffer.from('rows');

t.test('readers of a page share its one read, unless that fails', async (t) => {
  const cache = new PageCache(2 * PAGE_BYTES);
  const loading = cache.add(1, 0, Promise.resolve(rows));
  t.ok(cache.find(1, 0) === loading);
  await t.rejects(cache.add(1, 1, Promise.reject(new Error('damaged'))));
  t.same([cache.find(1, 0), cache.find(1, 1)], [rows, undefined]);
});

t.test('a page in use outlasts those that are not, until its file is gone', async (t) => {
  const cache = new PageCache(2 * PAGE_BYTES);
  await cache.add(1, 0, Promise.resolve(rows));
  for (let position = 0; position < 3; position++) {
    cache.find(1, 0);
    await cache.add(2, position, Promise.resolve(rows));
  }
  t.same([cache.find(1, 0), cache.find(2, 0), cache.find(2, 1), cache.find(2, 2)], [rows, undefined, undefined, rows]);
  cache.forget(1);
  t.same([cache.find(1, 0), cache.find(2, 2)], [undefined, rows]);
});
