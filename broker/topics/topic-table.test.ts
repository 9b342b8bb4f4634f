import t from 'tap';
import { deferred } from '../../storage/deferred.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { openLmdbMetadataStore } from '../../storage/metadata/lmdb/lmdb-metadata-store.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { TOPICS_PER_PAGE, TopicTable, topicKey } from './topic-table.ts';

const COUNT = 3 * TOPICS_PER_PAGE;

/** A table that has only just started, and the topic that it will come to last. */
async function startTable(t) {
  const metadata = await openLmdbMetadataStore(t.testdir());
  t.teardown(() => metadata.close());
  const records = Array.from({ length: COUNT }, (_, index) => ({
    id: `id-${index}`,
    namespace: 'a',
    name: `${index}`,
  }));
  await metadata.commit(records.map((record) => putJson(topicKey('a', record.name), record)));
  const last = parseJson<(typeof records)[number]>((await metadata.list('topics')).at(-1));
  const parsed = { count: 0 };
  const table = new TopicTable((entry) => {
    parsed.count++;
    return parseJson(entry);
  });
  await table.load(metadata, recordingLogger());
  return { metadata, table, last, parsed };
}

t.test('a start reads one page, and a topic that is asked for by name', async (t) => {
  const { table, last, parsed } = await startTable(t);
  t.same([table.get('a', last.name), table.get('a', 'none'), table.get('b', last.name)], [last, undefined, undefined]);
  t.equal(parsed.count, TOPICS_PER_PAGE + 1);
});

t.test('an id and a list are answered in full from the first moment', async (t) => {
  const { table, last } = await startTable(t);
  t.same([table.getById(last.id), table.isGone(last.id), table.isGone('none')], [last, false, true]);
  t.equal(table.all().length, COUNT);
});

t.test('the rest is read in the background, and undoes no change made meanwhile', async (t) => {
  const { table, last, parsed } = await startTable(t);
  const changed = { ...table.get('a', last.name), partitionCount: 2 };
  table.set(changed);
  const keepAlive = setInterval(() => {}, 1000);
  await new Promise<void>((resolve) => table.afterLoading(resolve)).finally(() => clearInterval(keepAlive));
  t.equal(parsed.count, COUNT + 1);
  t.equal(table.get('a', last.name), changed);
});

t.test('a topic that is being deleted is not brought back from the store', async (t) => {
  const { metadata, table, last } = await startTable(t);
  const turn = deferred<void>();
  const deleting = table.delete(table.get('a', last.name), async () => {
    await turn.promise;
    await metadata.commit([{ type: 'delete', key: topicKey('a', last.name) }]);
  });
  t.same([table.get('a', last.name), table.all().length, table.isGone(last.id)], [undefined, COUNT - 1, false]);
  turn.resolve();
  await deleting;
  t.ok(table.isGone(last.id));
});
