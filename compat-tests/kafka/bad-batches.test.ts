import { createRequire } from 'node:module';
import kafkajs from 'kafkajs';
import t from 'tap';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { encodeRequest, only, produceFields, values } from './test-support/wire.ts';

const crc32c = createRequire(import.meta.url)('kafkajs/src/protocol/recordBatch/crc32C');
const { None, GZIP } = kafkajs.CompressionTypes;
const kafka = await useKafka(t);

/** Positions in a record batch. */
const At = {
  baseOffset: 0,
  length: 8,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  count: 57,
  records: 61,
};
const CONTROL_BIT = 0x20;

/** A produce request for two records, whose batch `edit` has changed in place. */
async function editedRequest(topic: string, compression: number, edit: (batch: Buffer) => void): Promise<Buffer> {
  const request = await encodeRequest('produce', produceFields(topic, ['one', 'two'], { compression }));
  const partitionCountIndexAndSizeBytes = 12;
  edit(request.subarray(request.indexOf(topic) + topic.length + partitionCountIndexAndSizeBytes));
  return request;
}

/** Keeps the checksum right, so that the broker has to find the fault by reading the batch. */
const resealed = (edit: (batch: Buffer) => void) => (batch: Buffer) => {
  edit(batch);
  batch.writeUInt32BE(crc32c(batch.subarray(At.attributes)), At.crc);
};

const claimRecords = (count: number) =>
  resealed((batch) => {
    batch.writeInt32BE(count, At.count);
    batch.writeInt32BE(count - 1, At.lastOffsetDelta);
  });

const cases: [string, number, (batch: Buffer) => void, number][] = [
  ['a wrong checksum', None, (batch) => batch.write('T', batch.indexOf('two')), Code.CorruptMessage],
  ['a wrong checksum on gzip', GZIP, (batch) => batch.writeUInt32BE(1, At.crc), Code.CorruptMessage],
  ['a length beyond the request', None, (batch) => batch.writeInt32BE(10_000, At.length), Code.InvalidRecord],
  ['the old message format', None, (batch) => batch.writeInt8(1, At.magic), Code.InvalidRecord],
  ['more records claimed than held', None, claimRecords(3), Code.InvalidRecord],
  ['more records claimed than held in gzip', GZIP, claimRecords(3), Code.InvalidRecord],
  ['fewer records claimed than held', None, claimRecords(1), Code.InvalidRecord],
  ['no records claimed', None, claimRecords(0), Code.InvalidRecord],
  [
    'an offset delta that disagrees with the count',
    None,
    resealed((batch) => batch.writeInt32BE(9, At.lastOffsetDelta)),
    Code.InvalidRecord,
  ],
  ['a record longer than its batch', None, resealed((batch) => batch.writeUInt8(0x7e, At.records)), Code.InvalidRecord],
  ['a control batch', None, resealed((batch) => batch.writeInt16BE(CONTROL_BIT, At.attributes)), Code.InvalidRecord],
];

t.test('a bad batch is refused, takes no offset and leaves the connection usable', async (t) => {
  const topic = await kafka.topic(t);
  const wire = await kafka.leaderWire(t, topic);
  for (const [fault, compression, edit, expected] of cases) {
    wire.socket.write(await editedRequest(topic, compression, edit));
    t.equal(only(only((await wire.readReply('produce')).topics).partitions).errorCode, expected, fault);
  }
  t.equal((await wire.produce(topic, ['good'])).baseOffset, '0');
  t.strictSame(values(await wire.fetch(topic)), ['good']);
});

t.test(
  'a batch resealed with no fault is accepted, which shows that the edits above are what is refused',
  async (t) => {
    const topic = await kafka.topic(t);
    const wire = await kafka.leaderWire(t, topic);
    wire.socket.write(await editedRequest(topic, None, claimRecords(2)));
    await wire.readReply('produce');
    t.strictSame(values(await wire.fetch(topic)), ['one', 'two']);
  },
);
