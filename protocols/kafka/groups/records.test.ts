import t from 'tap';
import { toPartitionSet } from './consumer/partition-set.ts';
import { consumerChanges, putClassicGroup, putOffset, putPendingOffset, readRecord } from './records.ts';

// Data directories hold these bytes, so a change here needs a new record version.

t.test('the layout of an offset', async (t) => {
  const position = { topicId: 'id', partition: 7, offset: 258, leaderEpoch: -1, metadata: 'é' };
  const offset = { ...position, logEpoch: 3, committedAtMs: 1000, expiresAtMs: -1 };
  const key = 'offset/id/7/a/1/\nb';
  const fields = ['01', '0000000000000102', 'ffffffff', '00000003', '00000000000003e8', 'ffffffffffffffff', 'c3a9'];
  const value = Buffer.from(fields.join(''), 'hex');
  t.strictSame(putOffset('a/1/\nb', offset), { key, value });
  t.strictSame(readRecord(key, value), { kind: 'offset', groupId: 'a/1/\nb', offset });
});

t.test('the layout of a classic group', async (t) => {
  const group = (metadata, assignment) => {
    const client = { instanceId: 'i', clientId: 'c', clientHost: '::1', sessionTimeoutMs: 1, rebalanceTimeoutMs: 2 };
    const members = [{ id: 'm', profile: { ...client, protocols: [{ name: 'range', metadata }] }, assignment }];
    return { generation: 4, protocolType: 'consumer', protocolName: 'range', leaderId: 'm', members };
  };
  const snapshot = group(Buffer.of(0xff), Buffer.of(0, 1));
  const { key, value } = putClassicGroup('g', snapshot, 1000);
  t.same([key, value[0]], ['classic/g', 1]);
  t.strictSame(JSON.parse(value.toString('utf8', 1)), { ...group('/w==', 'AAE='), storedAtMs: 1000 });
  t.strictSame(readRecord(key, value), { kind: 'classic', groupId: 'g', storedAtMs: 1000, snapshot });
});

t.test('the layout of a pending offset', async (t) => {
  const position = { topicId: 'id', partition: 7, offset: 258, leaderEpoch: -1, metadata: 'é' };
  const pending = {
    producerId: 9,
    sequence: 2,
    offset: { ...position, logEpoch: 3, committedAtMs: 1, expiresAtMs: -1 },
  };
  const key = 'pending/9/id/7/a/b';
  const value = Buffer.concat([Buffer.from('010000000000000002', 'hex'), putOffset('a/b', pending.offset).value]);
  t.strictSame(putPendingOffset('a/b', pending), { key, value });
  t.strictSame(readRecord(key, value), { kind: 'pending', groupId: 'a/b', pending });
});

t.test('the layout of a consumer group and its members', async (t) => {
  const epochs = { groupEpoch: 3, assignmentEpoch: 2, topicsDigest: 'd' };
  const client = { instanceId: 'i', rackId: null, clientId: 'c', clientHost: '::1', rebalanceTimeoutMs: 2 };
  const profile = { ...client, topicNames: ['t'], pattern: '', assignor: null };
  const fields = (shape) => {
    const of = (...partitions) => shape([{ topicId: 'id', partitions }]);
    return { profile, epoch: 1, previousEpoch: 0, target: of(0, 1), assigned: of(0), revoking: of(2) };
  };
  const member = { id: 'm/1', ...fields(toPartitionSet) };
  const changes = consumerChanges('a/b', { epochs, members: [member], removedIds: ['x'], isEmpty: false }, 1000);
  t.strictSame(
    changes.map(({ key, value }) => [key, value?.[0], value && JSON.parse(value.toString('utf8', 1))]),
    [
      ['consumer/a/b', 1, { ...epochs, storedAtMs: 1000 }],
      ['member/bS8x/a/b', 1, fields((topics) => topics)],
      ['member/eA/a/b', undefined, null],
    ],
  );
  t.strictSame(
    changes.flatMap(({ key, value }) => (value ? readRecord(key, value) : [])),
    [
      { kind: 'consumer', groupId: 'a/b', storedAtMs: 1000, epochs },
      { kind: 'member', groupId: 'a/b', member },
    ],
  );
});

t.test('a kind of record from a later release is refused', async (t) => {
  t.throws(() => readRecord('share/g', Buffer.of(1)), { code: 'NEWER_FORMAT' });
});
