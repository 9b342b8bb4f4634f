import { textField, textOf } from '../wire/field-value.ts';
import { readHeaders } from '../wire/properties.ts';
import { withHeaders } from '../wire/property-edits.ts';

/**
 * Lists the topics that a message was forwarded from, oldest first, joined by commas. As an ordinary header it is kept by
 * queues, dead-lettering, delays and topics alike.
 */
export const TRAIL_HEADER = 'x-forwarded-from';
/** A full trail takes 229 bytes, of the room that a converted record leaves for the broker's own headers. */
export const MAX_TRAIL_TOPICS = 16;
/** A topic's mark is the end of its id, which is all random. */
const MARK_LENGTH = 12;
const TRAIL = new RegExp(`^[^,]{${MARK_LENGTH}}(,[^,]{${MARK_LENGTH}}){0,${MAX_TRAIL_TOPICS - 1}}$`);
const TRAIL_HEADER_BYTES = Buffer.from(TRAIL_HEADER);

const markOf = (topicId: string): string => topicId.slice(-MARK_LENGTH);

/** Any client can write the header. What no forwarder could have written counts as no trail. */
function trailOf(properties: Buffer): string[] {
  if (!properties.includes(TRAIL_HEADER_BYTES)) return [];
  const text = textOf(readHeaders(properties).get(TRAIL_HEADER));
  return text !== undefined && TRAIL.test(text) ? text.split(',') : [];
}

const covers = (trail: readonly string[], topicId: string): boolean =>
  trail.length >= MAX_TRAIL_TOPICS || trail.includes(markOf(topicId));

/**
 * Whether a message with these encoded properties has to stay out of the topic, because it was forwarded from there. A
 * full trail can record no further topic, so it keeps its message out of all. Such a message counts as stored.
 */
export function hasBeenIn(properties: Buffer, topicId: string): boolean {
  return covers(trailOf(properties), topicId);
}

/** The properties of a message that is being forwarded from this topic. */
export function withTrail(properties: Buffer, topicId: string): Buffer {
  const trail = trailOf(properties);
  if (covers(trail, topicId)) return properties;
  return withHeaders(properties, new Map([[TRAIL_HEADER, textField([...trail, markOf(topicId)].join())]]));
}
