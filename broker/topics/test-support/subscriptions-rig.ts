import { singleNodeOwnership } from '../../ownership.ts';
import { SubscriptionRegistry } from '../subscription-registry.ts';

export const ownership = singleNodeOwnership('cluster', 4);

export function openSubscriptions({ storage, logger }, topics, options = {}) {
  return SubscriptionRegistry.open({ storage, topics, ownership, logger, cacheBytes: 1024 * 1024, ...options });
}

/** Claims ready records, up to `count`. */
export async function claim(backlog, count = Number.POSITIVE_INFINITY) {
  const records = [];
  while (records.length < count) {
    const head = backlog.head();
    if (!head) break;
    if (head instanceof Promise) {
      await head;
      continue;
    }
    backlog.claim(head.offset);
    records.push(head);
  }
  return records;
}
