import type { BacklogMessageQuery, Message, MessagePage } from '../../../admin/types.ts';

export const PAGE_MESSAGES = 50;
/** The broker looks at a bounded amount for each request. A search asks again for this long, and then lets the operator say. */
const SEARCH_MS = 3000;
/** The API's own limit. */
const MAX_VALUE_BYTES = 32 * 1024 * 1024;

export type Query = BacklogMessageQuery & { readonly newest?: boolean };
export type LoadMessages = (query: Query, signal: AbortSignal) => Promise<MessagePage>;

export async function search(load: LoadMessages, query: Query, signal: AbortSignal): Promise<MessagePage> {
  const deadlineMs = performance.now() + SEARCH_MS;
  let page = await load({ ...query, limit: PAGE_MESSAGES }, signal);
  while (page.next !== null && page.messages.length < PAGE_MESSAGES && performance.now() < deadlineMs) {
    const more = await load({ ...query, after: page.next, limit: PAGE_MESSAGES - page.messages.length }, signal);
    page = { messages: [...page.messages, ...more.messages], scanned: page.scanned + more.scanned, next: more.next };
  }
  return page;
}

/** Each priority of a queue counts its own offsets, so the first message at an offset may be another. */
export async function wholeMessage(load: LoadMessages, message: Message): Promise<Message> {
  const { id, topic, partition, offset, valueBytes } = message;
  const query = { topic, partition, offset, maxValueBytes: Math.min(valueBytes, MAX_VALUE_BYTES) };
  const signal = AbortSignal.timeout(10 * SEARCH_MS);
  let after: string | undefined;
  for (let looked = 0; looked < PAGE_MESSAGES; looked++) {
    const { messages, next } = await load({ ...query, after, limit: 1 }, signal);
    if (messages[0]?.id === id) return messages[0];
    if (next === null) break;
    after = next;
  }
  throw new Error('the message was not found again; it may have been consumed');
}
