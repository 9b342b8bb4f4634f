import { CommandAssembler } from '../../../protocols/amqp/channel/command-assembler.ts';
import type { InputGate } from '../../../protocols/amqp/connection/input-gate.ts';
import { MAX_BODY_BYTES, MAX_FRAME_BYTES } from '../../../protocols/amqp/limits.ts';
import { AmqpError } from '../../../protocols/amqp/wire/errors.ts';
import { FrameReader, type FrameSink } from '../../../protocols/amqp/wire/frame-reader.ts';
import { inChunks } from '../mutate.ts';
import { METHOD_NAMES, mutateFrames, sampleCommand } from '../samples/amqp.ts';
import type { OpenTarget } from '../target.ts';

function parse(input: Buffer): boolean {
  const gate = {
    incompleteBodyBytes: 0,
    admitsPublish: true,
    onPublishStarted() {},
    noteArrived(_bytes) {},
  } as InputGate;
  const assembler = new CommandAssembler(gate, MAX_BODY_BYTES);
  let commands = 0;
  const count = (command: unknown): boolean => command !== undefined && ++commands > 0;
  const sink: FrameSink = {
    wantsFrames: true,
    onFrame: (type, _channel, buffer, start, end) => count(assembler.onFrame(type, buffer, start, end)),
    onMessage: (frames) => count(assembler.onMessage(frames)),
  };
  const reader = new FrameReader();
  reader.maxPayloadBytes = MAX_FRAME_BYTES;
  for (const chunk of inChunks(input)) {
    reader.push(chunk);
    reader.read(sink);
  }
  return commands > 0 && !assembler.isInMessage;
}

/** Every method, and publishes with their content, from the socket's bytes to commands. */
export const open: OpenTarget = (dice) => {
  const names = [...METHOD_NAMES, ...dice.list(30, 30, () => 'basic.publish' as const)];
  return {
    samples: dice.list(10, 10, () => names.map((name) => sampleCommand(name, dice))).flat(),
    mutate: mutateFrames,
    parse,
    isRefusal: (error) => error instanceof AmqpError,
  };
};
