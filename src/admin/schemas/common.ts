import { z } from 'zod';
import { DEFAULT_PAGE_SIZE, MAX_NAME_LENGTH, MAX_PAGE_SIZE } from '../limits.ts';

export const Name = z
  .string()
  .max(MAX_NAME_LENGTH)
  .refine((text) => !/\p{Surrogate}/u.test(text), 'has half of a surrogate pair');
export const Count = z.int().min(0);
export const Time = z.number().describe('Milliseconds since 1970');
export const PlainJson = z.record(z.string(), z.unknown());

export const Failure = z
  .object({
    error: z.string().describe('A stable code, such as `not_found`'),
    reason: z.string().describe('For people'),
  })
  .meta({ id: 'Failure' });

export const PageQuery = z.strictObject({
  search: Name.optional().describe('Part of a name, in any letter case'),
  offset: Count.default(0),
  limit: z.int().min(1).max(MAX_PAGE_SIZE).default(DEFAULT_PAGE_SIZE),
});

/** The first key is the default. */
export function sortedBy<const Keys extends readonly [string, ...string[]]>(...keys: Keys) {
  return { sort: z.literal(keys).default(keys[0] as never), order: z.enum(['asc', 'desc']).default('asc') };
}

export function pageOf<Item extends z.ZodType>(item: Item) {
  return z.object({ items: z.array(item), total: Count.describe('How many match, on all pages') });
}

export const Problems = z
  .array(z.string())
  .describe('What is missing from this answer, and why. Empty if it is whole.');
