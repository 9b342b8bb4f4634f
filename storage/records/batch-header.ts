import { createRequire } from 'node:module';
import { BATCH_HEADER_BYTES } from './batch.ts';
import { InvalidBatchError } from './invalid-batch-error.ts';

export interface BatchHeader {
  readonly baseOffset: bigint;
  readonly length: number;
  readonly leaderEpoch: number;
  readonly magic: number;
  readonly checksum: number;
  readonly attributes: number;
  readonly lastOffsetDelta: number;
  readonly baseTimestamp: bigint;
  readonly maxTimestamp: bigint;
  readonly producerId: bigint;
  readonly producerEpoch: number;
  readonly baseSequence: number;
  readonly recordCount: number;
}

// The package's entry point for `import` has no declarations beside it.
type BinaryParser = typeof import('binary-parser/dist/binary_parser.js');
const { Parser } = createRequire(import.meta.url)('binary-parser') as BinaryParser;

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

export function parseBatchHeader(batch: Buffer): BatchHeader {
  if (batch.length < BATCH_HEADER_BYTES) {
    throw new InvalidBatchError('corrupt', `${batch.length} bytes are too few for a batch's header`);
  }
  return headerParser.parse(batch);
}
