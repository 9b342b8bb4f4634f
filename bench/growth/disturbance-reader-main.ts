// The process of `startBacklogReader`. A failed check ends it with an error.
import { readTopic } from '../load/kafka-consumer.ts';
import { type Backlog, expectBacklog } from './disturbance-reader.ts';

process.on('message', async (backlog: Backlog) => {
  await readTopic(backlog.topic, expectBacklog(backlog));
  process.send?.('read');
});
process.on('disconnect', () => process.exit());
process.send?.('ready');
