import { EMPTY_TABLE, textField } from '../../../protocols/amqp/wire/field-value.ts';
import { PROTOCOL_HEADER } from '../../../protocols/amqp/wire/frames.ts';
import type { MethodName } from '../../../protocols/amqp/wire/methods.ts';
import { amqpBystander } from '../../support/bystanders.ts';
import type { Dice } from '../dice.ts';
import { liveTarget } from '../live-target.ts';
import { METHOD_NAMES, methodFrame, mutateFrames, sampleCommand } from '../samples/amqp.ts';
import type { OpenTarget } from '../target.ts';
import { open as openParser } from './amqp-frames.ts';

const OF_CLIENTS = METHOD_NAMES.filter((name) => !/^connection|^channel|-ok$|deliver|return|empty|async/.test(name));
const QUEUE_KINDS = {
  a: { 'x-dead-letter-exchange': 'a' },
  b: { 'x-queue-type': 'quorum' },
  c: { 'x-topic': 'c' },
};
const CONNECTION_CLOSE = Buffer.of(0, 10, 0, 50);
const PLAIN = { passive: false, durable: true, exclusive: false, autoDelete: false, internal: false, noWait: true };

function opening(dice: Dice): Buffer {
  const login = { clientProperties: EMPTY_TABLE, mechanism: 'PLAIN', response: Buffer.from('\0guest\0guest') };
  const topology = Object.entries(QUEUE_KINDS).flatMap(([name, texts]) => {
    const table = new Map(Object.entries(texts).map(([key, text]) => [key, textField(text)]));
    const named = { ...PLAIN, queue: name, exchange: name, routingKey: name, arguments: EMPTY_TABLE };
    return [
      sampleCommand('exchange.declare', dice, { ...named, type: name === 'b' ? 'headers' : 'topic' }),
      sampleCommand('queue.declare', dice, { ...named, arguments: table }),
      sampleCommand('queue.bind', dice, named),
    ];
  });
  return Buffer.concat([
    PROTOCOL_HEADER,
    sampleCommand('connection.start-ok', dice, login),
    methodFrame('connection.tune-ok', { channelMax: 10, frameMax: 131_072, heartbeat: 0 }),
    sampleCommand('connection.open', dice, { virtualHost: '/' }),
    // On a channel of its own, since an earlier session may have declared these names in another way.
    methodFrame('channel.open', { reserved: '' }, 2),
    ...topology.map((frame) => frame.fill(2, 2, 3)),
    methodFrame('channel.close', { replyCode: 200, replyText: '', classId: 0, methodId: 0 }, 2),
    methodFrame('channel.open', { reserved: '' }),
  ]);
}

function session(dice: Dice): Buffer {
  const pick = (): MethodName =>
    dice.chance(50)
      ? dice.pick(['basic.publish', 'basic.publish', 'basic.get'])
      : dice.pick(dice.chance(90) ? OF_CLIENTS : METHOD_NAMES);
  return Buffer.concat(dice.list(1, 6, () => sampleCommand(pick(), dice, { immediate: false, prefetchSize: 0 })));
}

export const open: OpenTarget = async (dice) =>
  liveTarget({
    samples: dice.list(1000, 1000, () => session(dice)),
    mutate: mutateFrames,
    parser: await openParser(dice),
    address: ({ amqp }) => amqp,
    opening: { request: opening(dice), answer: methodFrame('channel.close-ok', {}, 2) },
    closing: { request: sampleCommand('channel.close', dice), answer: methodFrame('channel.close-ok', {}) },
    farewell: CONNECTION_CLOSE,
    bystander: amqpBystander,
  });
