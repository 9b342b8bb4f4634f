import t from 'tap';
import { putClassicGroup, putOffset, readRecord } from './records.ts';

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

t.test('a kind of record from a later release is refused', async (t) => {
  t.throws(() => readRecord('consumer/g', Buffer.of(1)), { code: 'NEWER_FORMAT' });
});
