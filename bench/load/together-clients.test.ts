import { crc32c } from '@node-rs/crc32';
import t from 'tap';
import { CONFIRM_WINDOW, Flow } from './amqp-flow.ts';
import { BatchField, randomBatch } from './kafka-wire.ts';
import { deliverBatch, forEachValue } from './together-clients.ts';

function batchOf(flow: Flow, baseOffset: number, bodies: (number | Buffer)[]): Buffer {
  const batch = randomBatch(100, bodies.length);
  const values = bodies.map((body) => (typeof body === 'number' ? flow.body(body) : body));
  forEachValue(batch, (start) => values.shift()?.copy(batch, start));
  batch.writeBigInt64BE(BigInt(baseOffset));
  batch.writeUInt32BE(crc32c(batch.subarray(BatchField.checksum + 4)), BatchField.checksum);
  return batch;
}

t.test('fetched records are checked against what was published', async (t) => {
  const fetch = (make: (flow: Flow) => Buffer): number => {
    const flow = new Flow(1, 100);
    return deliverBatch(flow, make(flow), 0);
  };
  const end = fetch((flow) => batchOf(flow, 0, [0, 1, 2]));
  t.equal(end, 3);
  t.throws(() => fetch((flow) => batchOf(flow, 0, [0, 2])), /item 2 arrived when 1 was due/, 'a lost record');
  t.throws(() => fetch((flow) => batchOf(flow, 0, [0, 0])), /item 0 arrived when 1 was due/, 'a duplicate');
  t.throws(() => fetch((flow) => batchOf(flow, 0, [flow.body(0).fill(0, 50)])), /not what was sent/);
  t.throws(() => fetch((flow) => batchOf(flow, 1, [0])), /Offset 1 arrived when 0 was due/);
  t.throws(() => fetch((flow) => batchOf(flow, 0, [0]).fill(1, 30, 31)), /fails its checksum/);
});

t.test('a flow in batches sends whole ones, within the same window', async (t) => {
  const flow = new Flow(1, 100, { messagesPerSend: 300 });
  flow.start({ seconds: Number.POSITIVE_INFINITY, maxBytes: Number.POSITIVE_INFINITY });
  flow.claim();
  t.same([CONFIRM_WINDOW, flow.published, flow.slotCount % 300], [1000, 900, 0]);
  flow.confirm(300, true);
  t.same([flow.claim(), flow.published], [900, 1200]);
});
