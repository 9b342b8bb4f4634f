import { createRequire } from 'node:module';

const { Parser } = createRequire(import.meta.url)('binary-parser');

const headerParser = new Parser()
  .int64be('baseOffset')
  .int32be('length')
  .int32be('leaderEpoch')
  .int8('magic')
  .uint32be('checksum')
  .uint16be('attributes')
  .int32be('lastOffsetDelta')
  .int64be('baseTimestamp')
  .int64be('maxTimestamp')
  .int64be('producerId')
  .int16be('producerEpoch')
  .int32be('baseSequence')
  .int32be('recordCount');

/** Every field of a header, read apart from the broker's own accessors. */
export function parseBatchHeader(batch) {
  return headerParser.parse(batch);
}
