import { ApiVersions } from '../../../protocols/kafka/requests/api-versions.ts';
import { Metadata } from '../../../protocols/kafka/requests/metadata.ts';
import { codecFor } from '../../../protocols/kafka/wire/codec.ts';
import { servedApis } from '../../../protocols/kafka/wire/test-support/served-apis.ts';
import { kafkaBystander } from '../../support/bystanders.ts';
import { liveTarget } from '../live-target.ts';
import { mutateBytes, mutateSized, sized } from '../mutate.ts';
import { sampleRequests } from '../samples/kafka.ts';
import type { OpenTarget } from '../target.ts';
import { open as openParser } from './kafka-requests.ts';

const FIRST_CORRELATION_ID = Buffer.from('open');
const LAST_CORRELATION_ID = Buffer.from('last');
/** The size and the header, which the parser's own target covers. */
const HEAD_BYTES = 18;

export const open: OpenTarget = async (dice) => {
  const apis = await servedApis();
  const topics = [{ name: 'a' }, { name: 'b' }];
  const samples = dice.list(20, 20, () => sampleRequests(apis, dice)).flat();
  return liveTarget({
    // In no order, so that a short run reaches many APIs.
    samples: samples.map(() => dice.pick(samples)),
    mutate: (sample, dice) =>
      dice.chance(90) && sample.length > HEAD_BYTES
        ? sized(sample.subarray(4, HEAD_BYTES), mutateBytes(sample.subarray(HEAD_BYTES), dice))
        : mutateSized(sample, dice),
    parser: await openParser(dice),
    address: ({ kafka }) => `kafka://${kafka}`,
    opening: {
      request: Buffer.concat(
        codecFor(Metadata, 4).encodeRequest(FIRST_CORRELATION_ID.readInt32BE(), null, {
          topics,
          allowAutoTopicCreation: true,
        }),
      ),
      answer: FIRST_CORRELATION_ID,
    },
    closing: {
      request: Buffer.concat(codecFor(ApiVersions, 0).encodeRequest(LAST_CORRELATION_ID.readInt32BE(), null, {})),
      answer: LAST_CORRELATION_ID,
    },
    bystander: kafkaBystander,
  });
};
