import t from 'tap';
import { MemoryMetadataStore } from '../../../storage/metadata/memory/memory-metadata-store.ts';
import { PRODUCER_ID_BLOCK_SIZE, ProducerIds } from './producer-ids.ts';

t.test('brokers that race for blocks never give out the same id', async (t) => {
  const metadata = new MemoryMetadataStore();
  const brokers = [new ProducerIds(metadata), new ProducerIds(metadata), new ProducerIds(metadata)];
  const count = 5 * PRODUCER_ID_BLOCK_SIZE;
  const ids = await Promise.all(Array.from({ length: count }, (_, index) => brokers[index % 3].next()));
  t.equal(new Set(ids).size, count);
});

t.test('no id comes from a block that was not stored', async (t) => {
  const metadata = new MemoryMetadataStore();
  const ids = new ProducerIds(metadata);
  const restore = t.capture(metadata, 'commit', () => Promise.reject(new Error('no room'))).restore;
  await t.rejects(ids.next(), { message: 'no room' });
  restore();
  t.equal(await ids.next(), 0);
  t.equal(await new ProducerIds(metadata).next(), PRODUCER_ID_BLOCK_SIZE);
});
