import { type CommandType, PROTOCOL_VERSION } from '../../../protocols/native/wire/commands.ts';
import { decodeFrame, encodeCommand } from '../../../protocols/native/wire/frames.ts';
import { nativeBystander } from '../../support/bystanders.ts';
import type { Dice } from '../dice.ts';
import { liveTarget } from '../live-target.ts';
import { mutateBytes, mutateSized, sized } from '../mutate.ts';
import { COMMAND_TYPES, mutateContent, sampleCommand, sampleContent } from '../samples/native.ts';
import type { OpenTarget } from '../target.ts';
import { open as openParser } from './native-commands.ts';

const OF_CLIENTS = COMMAND_TYPES.filter((type) => !/Response|uccess|Receipt|rror|^connect|^message|Change/.test(type));
const NO_TRANSACTION = { txnIdLeastBits: undefined, txnIdMostBits: undefined };
const FIRST_REQUEST = { id: 0x7e5d3c1an, varint: Buffer.from('9af8f4f207', 'hex') };
const LAST_REQUEST = { id: 0x7e5d3c1bn, varint: Buffer.from('9bf8f4f207', 'hex') };

async function command(dice: Dice): Promise<Buffer> {
  const type: CommandType = dice.chance(40) ? 'send' : dice.pick(dice.chance(90) ? OF_CLIENTS : COMMAND_TYPES);
  const isOpening = type === 'producer' || type === 'subscribe';
  const given = { ...NO_TRANSACTION, ...(isOpening && { producerId: 2n, consumerId: 2n }) };
  return sampleCommand(type, dice, given, type === 'send' ? await sampleContent(dice) : undefined);
}

function mutate(sample: Buffer, dice: Dice): Buffer {
  const { content } = decodeFrame(sample.subarray(4));
  const encoded = sample.subarray(8, sample.length - content.length);
  if (dice.chance(5)) return mutateSized(sample, dice);
  if (content.length > 0 && dice.chance(80)) return sized(sized(encoded), mutateContent(content, dice));
  return sized(sized(mutateBytes(encoded, dice)), content);
}

export const open: OpenTarget = async (dice) => {
  const topic = 'persistent://public/default/a';
  const consumer = { topic, subscription: 's', subscriptionType: 3, consumerId: 1n, requestId: 2n };
  const samples: Buffer[] = [];
  while (samples.length < 1000) samples.push(await command(dice));
  return liveTarget({
    samples,
    mutate,
    parser: await openParser(dice),
    address: ({ native }) => native,
    opening: {
      request: Buffer.concat([
        encodeCommand({ type: 'connect', clientVersion: 'fuzz', protocolVersion: PROTOCOL_VERSION }),
        encodeCommand({ type: 'subscribe', ...consumer }),
        encodeCommand({ type: 'producer', topic, producerId: 1n, requestId: FIRST_REQUEST.id }),
      ]),
      answer: FIRST_REQUEST.varint,
    },
    closing: {
      request: Buffer.concat([
        encodeCommand({ type: 'flow', consumerId: 1n, permits: 10 }),
        encodeCommand({ type: 'closeProducer', producerId: 1n, requestId: LAST_REQUEST.id }),
      ]),
      answer: LAST_REQUEST.varint,
    },
    bystander: nativeBystander,
  });
};
