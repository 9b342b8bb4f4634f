import { createRequire } from 'node:module';
import t from 'tap';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { values, type Wire } from './test-support/wire.ts';

const require = createRequire(import.meta.url);
const Encoder = require('kafkajs/src/protocol/encoder');
const frameRequest = require('kafkajs/src/protocol/request');
const kafka = await useKafka(t);

/** kafkajs has no OffsetForLeaderEpoch, so this writes version 2 for one partition and reads the end of its reply. */
async function endOfEpoch(wire: Wire, topic: string, leaderEpoch: number, { partition = 0, current = -1 } = {}) {
  const item = new Encoder().writeInt32(partition).writeInt32(current).writeInt32(leaderEpoch);
  const encode = async () => new Encoder().writeArray([new Encoder().writeString(topic).writeArray([item])]);
  const request = { apiKey: 23, apiVersion: 2, encode };
  wire.socket.write((await frameRequest({ request, correlationId: 0, clientId: 'compat-tests' })).buffer);
  const result = (await wire.socket.read((await wire.socket.read(4)).readInt32BE())).subarray(-18);
  return {
    errorCode: result.readInt16BE(),
    epoch: result.readInt32BE(6),
    endOffset: Number(result.readBigInt64BE(10)),
  };
}

async function epochOfFirstBatch(wire: Wire, topic: string): Promise<number> {
  const [first] = (await wire.fetch(topic)).messages;
  return (first as unknown as { batchContext: { partitionLeaderEpoch: number } }).batchContext.partitionLeaderEpoch;
}

t.test('the epoch stamped on a batch is accepted by a fetch, and ends at the end of the log', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  await wire.produce(topic, ['a', 'b', 'c']);
  const epoch = await epochOfFirstBatch(wire, topic);
  t.ok(epoch >= 0);
  t.strictSame(values(await wire.fetch(topic, { currentLeaderEpoch: epoch })), ['a', 'b', 'c']);
  const expected = { errorCode: Code.None, epoch, endOffset: 3 };
  t.strictSame(await endOfEpoch(wire, topic, epoch), expected);
  t.strictSame(await endOfEpoch(wire, topic, epoch, { current: epoch }), expected);
});

t.test(
  'a future epoch has no end, and a client ahead of the broker or on a missing partition is refused',
  async (t) => {
    const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
    await wire.produce(topic, ['a']);
    const epoch = await epochOfFirstBatch(wire, topic);
    t.strictSame(await endOfEpoch(wire, topic, epoch + 1), { errorCode: Code.None, epoch: -1, endOffset: -1 });
    t.equal((await endOfEpoch(wire, topic, epoch, { current: epoch + 1 })).errorCode, Code.UnknownLeaderEpoch);
    t.equal((await endOfEpoch(wire, topic, epoch, { partition: 1 })).errorCode, Code.UnknownTopicOrPartition);
  },
);
