import { type CodecName, kafkaProduceCompressed } from '../load/kafka-codecs.ts';
import { count, KIB, type Row, size } from './row.ts';

const SHAPE = { messageBytes: KIB, partitions: 64 };

export const CODEC_ROWS: readonly Row[] = [produce('lz4'), produce('zstd')];

function produce(codec: CodecName): Row {
  const { messageBytes, partitions } = SHAPE;
  return {
    name: `Kafka produce, ${codec}, ${size(messageBytes)}, ${count(partitions, 'partition')}, os`,
    protocol: 'kafka',
    durability: 'os',
    messageBytes,
    workload: kafkaProduceCompressed(codec, SHAPE),
    targets: [{ measure: 'throughput', atLeast: 0.8 }],
  };
}
