import { FrameSplitter } from '../../../protocols/frame-splitter.ts';
import { MAX_FRAME_BYTES } from '../../../protocols/native/limits.ts';
import { ProtocolError } from '../../../protocols/native/wire/errors.ts';
import { decodeFrame } from '../../../protocols/native/wire/frames.ts';
import { inChunks, mutateBytes, mutateSized, sized } from '../mutate.ts';
import { COMMAND_TYPES, sampleCommand } from '../samples/native.ts';
import type { OpenTarget } from '../target.ts';

/** Every command, from the socket's bytes to the decoded one. */
export const open: OpenTarget = (dice) => ({
  samples: dice.list(25, 25, () => COMMAND_TYPES.map((type) => sampleCommand(type, dice))).flat(),
  mutate: (sample, dice) =>
    dice.chance(85) ? sized(sized(mutateBytes(sample.subarray(8), dice))) : mutateSized(sample, dice),
  parse(input) {
    const frames = new FrameSplitter(MAX_FRAME_BYTES, ProtocolError);
    for (const chunk of inChunks(input)) frames.push(chunk);
    for (let frame = frames.next(); frame; frame = frames.next()) decodeFrame(frame);
    return !frames.hasLeftovers;
  },
  isRefusal: (error) => error instanceof ProtocolError,
});
