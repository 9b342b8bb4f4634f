import { MAX_ELEMENTS_PER_MESSAGE } from '../../wire/reader.ts';

/** The protocol type of consumers, as opposed to Kafka Connect's workers and the like. */
export const CONSUMER_PROTOCOL_TYPE = 'consumer';

const VERSION_BYTES = 2;
const COUNT_BYTES = 4;
const LENGTH_BYTES = 2;

/** The topics in a consumer's protocol metadata, where they come first in every version. Undefined if it is malformed. */
export function subscribedTopics(metadata: Buffer): string[] | undefined {
  let position = VERSION_BYTES + COUNT_BYTES;
  if (metadata.length < position) return undefined;
  const count = metadata.readUInt32BE(VERSION_BYTES);
  if (count > MAX_ELEMENTS_PER_MESSAGE) return undefined;
  const topics: string[] = [];
  while (topics.length < count) {
    const start = position + LENGTH_BYTES;
    if (start > metadata.length) return undefined;
    position = start + metadata.readUInt16BE(position);
    if (position > metadata.length) return undefined;
    topics.push(metadata.toString('utf8', start, position));
  }
  return topics;
}
