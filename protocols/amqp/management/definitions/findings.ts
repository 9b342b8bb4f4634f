import { HttpError } from '../../../http.ts';
import { isObject } from '../../../json.ts';
import { asHttpError, badRequest } from '../errors.ts';
import { MAX_LISTED_SKIPS } from '../limits.ts';
import type { ImportItem } from './report.ts';

const MAX_LABEL_LENGTH = 300;
export const NOTHING_IMPORTED = '; nothing was imported';

const shortened = (name: unknown): string | undefined =>
  typeof name === 'string' ? name.slice(0, MAX_LABEL_LENGTH) : undefined;

/** It is unsupported until something is done with it. */
export function itemOf(section: string, index: number | undefined, entry: unknown): ImportItem {
  const {
    name,
    user,
    destination,
    vhost,
    source,
    routing_key: key,
  } = isObject(entry) ? entry : ({} as Record<string, unknown>);
  return {
    section: section.slice(0, MAX_LABEL_LENGTH),
    ...(index !== undefined && { index }),
    vhost: shortened(vhost),
    name: shortened(name ?? user ?? destination) ?? '',
    ...(section === 'bindings' && { source: shortened(source), routingKey: shortened(key) }),
    outcome: 'unsupported',
    reasons: [],
  };
}

export function labelOf({ section, index, name }: ImportItem): string {
  return `${section}${index === undefined ? '' : `[${index}]`}${name === '' ? '' : ` '${name}'`}`;
}

/** What one broker has to say of its part of an import. Its fields cross to the broker that asked. */
export class Findings {
  /** Every entry, if a report is wanted. */
  readonly items: ImportItem[] = [];
  /** The first few of the things that are left out. */
  readonly skips: string[] = [];
  skipCount = 0;
  readonly #isReported: boolean;

  constructor(isReported: boolean) {
    this.#isReported = isReported;
  }

  add(item: ImportItem): ImportItem {
    if (this.#isReported) this.items.push(item);
    return item;
  }

  skip(item: ImportItem, reason: string): void {
    if (!item.reasons.includes(reason)) item.reasons.push(reason);
    if (this.skipCount++ < MAX_LISTED_SKIPS) this.skips.push(`${labelOf(item)}: ${reason}`);
  }

  /** A report has every refusal. Without one, the first is the answer. */
  check<T>(item: ImportItem, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      const refusal = asHttpError(error);
      if (!(refusal instanceof HttpError)) throw error;
      const reason = refusal.message.trim();
      if (!this.#isReported) throw badRequest(`${labelOf(item)}: ${reason}${NOTHING_IMPORTED}`);
      item.outcome = 'refused';
      item.reasons.push(reason.replaceAll(/\s*\n\s*/g, ': '));
      return undefined;
    }
  }
}
