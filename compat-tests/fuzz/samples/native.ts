import { COMMANDS, type Command, type CommandType } from '../../../protocols/native/wire/commands.ts';
import { compressPayload } from '../../../protocols/native/wire/compression.ts';
import { encodeCommand, encodeContent, packBatch } from '../../../protocols/native/wire/frames.ts';
import * as protobuf from '../../../protocols/native/wire/protobuf.ts';
import { Compression, MessageMetadata, SingleMessageMetadata } from '../../../protocols/native/wire/structures.ts';
import { crc32c } from '../../../storage/checksum/crc32c.ts';
import type { Dice } from '../dice.ts';
import { mutateBytes } from '../mutate.ts';
import { SAMPLE_TIME_MS, sampleBytes } from './batches.ts';

export const COMMAND_TYPES = Object.keys(COMMANDS) as CommandType[];
/** The magic and the checksum. */
const CHECKSUM_BYTES = 6;

function sampleValue(name: string, type: protobuf.FieldType<unknown>, dice: Dice): unknown {
  if ('fields' in type) return sampleMessage(type as protobuf.MessageType<object>, dice);
  if (name === 'topic') return `persistent://public/default/${dice.pick(['a', 'b'])}`;
  if (name === 'namespace') return 'public/default';
  if (name === 'producerId' || name === 'consumerId') return 1n;
  if (type === protobuf.string) return dice.pick(['a', 'b', 'é']);
  if (type === protobuf.bytes) return dice.bytes(dice.below(9));
  if (type === protobuf.bool) return dice.chance(50);
  if (type === protobuf.long && dice.chance(15)) return dice.pick([-1, -2, 2 ** 31, 2 ** 53, 2 ** 63]);
  return type === protobuf.bigLong ? BigInt(dice.below(5)) : dice.below(4);
}

function sampleMessage<T>({ fields }: protobuf.MessageType<T>, dice: Dice): T {
  const present = fields.filter(({ rule }) => rule === 'required' || dice.chance(50));
  const entries = present.map(({ name, type, rule }) => {
    const make = (): unknown => sampleValue(name, type, dice);
    return [name, rule === 'repeated' ? dice.list(1, 3, make) : make()];
  });
  return Object.fromEntries(entries) as T;
}

/** A whole frame. Fields that are not `given` are left to the dice. */
export function sampleCommand(
  type: CommandType,
  dice: Dice,
  given: object = {},
  content: Buffer = Buffer.alloc(0),
): Buffer {
  const command = { ...sampleMessage<object>(COMMANDS[type].body as never, dice), ...given, type } as Command;
  return Buffer.concat([encodeCommand(command, content.length), content]);
}

function sampleBatchPayload(count: number, dice: Dice): Buffer {
  return packBatch(
    dice.list(count, count, () => {
      const payload = sampleBytes(dice);
      return { metadata: { ...sampleMessage(SingleMessageMetadata, dice), payloadSize: payload.length }, payload };
    }),
  );
}

/** What follows a SEND: a lone message, a chunk or a batch, in any codec. */
export async function sampleContent(dice: Dice): Promise<Buffer> {
  const count = dice.chance(60) ? 1 + dice.below(4) : undefined;
  const isChunk = count === undefined && dice.chance(30);
  const payload = count === undefined ? dice.bytes(1 + dice.below(30)) : sampleBatchPayload(count, dice);
  const compression = dice.chance(50) ? Compression.none : dice.pick(Object.values(Compression));
  const metadata: MessageMetadata = {
    ...sampleMessage(MessageMetadata, dice),
    ...{ encryptionKeys: undefined, markerType: undefined, txnIdLeastBits: undefined, txnIdMostBits: undefined },
    ...{ numChunks: isChunk ? 2 : undefined, chunkId: dice.below(2), totalChunkedSize: 100 },
    publishTime: SAMPLE_TIME_MS,
    numMessagesInBatch: count,
    compression,
    uncompressedSize: payload.length,
  };
  return encodeContent(metadata, await compressPayload(payload, compression));
}

/** The checksum is mended in all but a few. */
export function mutateContent(content: Buffer, dice: Dice): Buffer {
  if (dice.chance(3)) return mutateBytes(content, dice);
  const checked = mutateBytes(content.subarray(CHECKSUM_BYTES), dice);
  const mended = Buffer.concat([content.subarray(0, CHECKSUM_BYTES), checked]);
  mended.writeUInt32BE(crc32c(checked), 2);
  return mended;
}
