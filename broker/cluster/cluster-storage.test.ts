import { randomUUID } from 'node:crypto';
import t from 'tap';
import { Layout } from '../../storage/metadata/zookeeper/layout.ts';
import { Transaction } from '../../storage/metadata/zookeeper/transaction.ts';
import { calls, MAX_REQUEST_BYTES } from '../../storage/zookeeper/calls.ts';
import { MAX_BUNDLE_COUNT } from '../ownership.ts';
import { MAX_PARTITIONS_PER_TOPIC } from '../topics/topics.ts';
import { deletionRequests } from './cluster-storage.ts';

t.test('the deletion of the largest topic fits one request to ZooKeeper, with the most bundles', async (t) => {
  const bundles = Array.from({ length: MAX_PARTITIONS_PER_TOPIC }, (_, partition) => partition % MAX_BUNDLE_COUNT);
  const transaction = new Transaction(new Layout('/clusters/production/headrace'), new Map(), 1n);
  transaction.add(deletionRequests(`topic-${randomUUID()}`, bundles));
  const bytes = calls.multi(transaction.operations()).payload.byteLength();
  t.ok(bytes < MAX_REQUEST_BYTES, `${bytes} bytes`);
});
