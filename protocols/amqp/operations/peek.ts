import { setImmediate as nextTurn } from 'node:timers/promises';
import { cutValue, matcherOf, PageBudget } from '../../../broker/operations/message-query.ts';
import type { MessagePage, MessageQuery, ShownMessage } from '../../../broker/operations/messages.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import { lastDeathOf } from '../queues/death.ts';
import { headersOf } from '../topics/header-table.ts';
import { contentBytesOf } from '../wire/frames.ts';
import { decodeProperties } from '../wire/properties.ts';
import { Reader } from '../wire/reader.ts';
import { attributesOf } from './attributes.ts';
import type { Claims } from './claims.ts';
import { type Found, locate, messageIdOf, type Section } from './sections.ts';

/** Each is decoded in full, so other clients get a turn after this many. */
const MESSAGES_PER_TURN = 512;

/** Undefined if it does not match. */
function show(
  section: Section,
  { record, content }: Found,
  matches: ReturnType<typeof matcherOf>,
): ShownMessage | undefined {
  const { offset, timestampMs } = record;
  const address = new Reader(content.address);
  const exchange = address.looseShortString();
  const properties = decodeProperties(content.properties);
  const key = content.address.subarray(address.position + 1);
  const fields = { timestampMs, key, value: content.body, headers: headersOf(properties.headers) };
  // Operators look for a message by these, which a topic's record has as headers too.
  const ids = [properties.messageId, properties.correlationId].flatMap((id) =>
    id ? { name: '', value: Buffer.from(id) } : [],
  );
  if (!matches({ ...fields, headers: [...fields.headers, ...ids] })) return undefined;
  const death = properties.headers && lastDeathOf(properties.headers);
  return {
    id: messageIdOf(section, offset),
    ...section.place,
    offset,
    ...fields,
    valueBytes: content.body.length,
    attributes: attributesOf(exchange, properties),
    ...(death && { deadLetter: { queue: death.queue, reason: death.reason, count: death.count } }),
  };
}

export async function peek(sections: readonly Section[], claims: Claims, query: MessageQuery): Promise<MessagePage> {
  const { topic, partition, timeMs } = query;
  const after = query.after === undefined ? undefined : locate(sections, query.after);
  if (query.after !== undefined && !after)
    throw new OperationError('invalid', '"after" is not the "next" of a page of this queue');
  const wanted = sections
    .slice(after ? sections.indexOf(after.section) : 0)
    .filter(
      ({ place }) => place?.topic === (topic ?? place?.topic) && place?.partition === (partition ?? place?.partition),
    );
  const matches = matcherOf(query);
  const budget = new PageBudget(query.limit);
  const messages: ShownMessage[] = [];
  for (const section of wanted) {
    const earliest = timeMs === undefined ? 0 : (await section.log.findByTime(timeMs))?.offset;
    if (earliest === undefined) continue;
    const from = Math.max(earliest, query.offset ?? 0, section === after?.section ? after.offset : 0);
    for await (const found of section.read(from)) {
      const { offset } = found.record;
      if (budget.isSpent) return { messages, scanned: budget.use.scanned, next: messageIdOf(section, offset) };
      budget.noteScanned(1, contentBytesOf(found.content));
      const whole = show(section, found, matches);
      if (whole) {
        const shown = cutValue(
          { ...whole, isHeld: section.lane !== undefined && claims.isHeld(section.lane, offset) },
          query.maxValueBytes,
        );
        messages.push(shown);
        budget.noteShown(shown);
      }
      if (budget.use.scanned % MESSAGES_PER_TURN === 0) await nextTurn();
    }
  }
  return { messages, scanned: budget.use.scanned, next: null };
}
