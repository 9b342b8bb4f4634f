import { FrameReceiver } from '../../../protocols/kafka/connection/frame-receiver.ts';
import { Router } from '../../../protocols/kafka/connection/router.ts';
import { MAX_REQUEST_BYTES } from '../../../protocols/kafka/limits.ts';
import { defineHandler, NO_RESPONSE } from '../../../protocols/kafka/request-handler.ts';
import { API_VERSIONS_KEY } from '../../../protocols/kafka/wire/codec.ts';
import { ProtocolError } from '../../../protocols/kafka/wire/protocol-error.ts';
import { servedApis } from '../../../protocols/kafka/wire/test-support/served-apis.ts';
import { inChunks, mutateSized } from '../mutate.ts';
import { sampleRequests } from '../samples/kafka.ts';
import type { OpenTarget } from '../target.ts';

/** Every version of every API that the broker advertises, from the socket's bytes to the decoded request. */
export const open: OpenTarget = async (dice) => {
  const apis = await servedApis();
  const routed = apis.filter(({ key }) => key !== API_VERSIONS_KEY);
  const router = new Router(routed.map((api) => defineHandler(api, () => NO_RESPONSE)));
  return {
    samples: dice.list(8, 8, () => sampleRequests(apis, dice)).flat(),
    mutate: mutateSized,
    parse(input) {
      const frames = new FrameReceiver(MAX_REQUEST_BYTES);
      for (const chunk of inChunks(input)) frames.push(chunk);
      for (let frame = frames.next(); frame; frame = frames.next()) router.parse(frame.bytes);
      return frames.bufferedBytes === 0;
    },
    isRefusal: (error) => error instanceof ProtocolError,
  };
};
