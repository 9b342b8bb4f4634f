import { ttlProblem } from '../topology/arguments.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { textOf } from '../wire/field-value.ts';
import { readHeaders } from '../wire/properties.ts';
import type { Caller } from './login.ts';

export function checkUserId({ principal, tags }: Caller, userId: string): void {
  if (userId === principal.name || tags.includes('impersonator')) return;
  throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${principal.name}'`);
}

export function checkExpiration(expiration: string): void {
  const problem = /^[+-]?\d+$/.test(expiration) ? ttlProblem(Number(expiration)) : 'no_integer';
  if (problem) throw preconditionFailed(`invalid expiration '${expiration}': ${problem}`);
}

/** The routing keys that the `CC` and `BCC` headers add. */
export function copyKeys(properties: Buffer): string[] {
  const headers = readHeaders(properties);
  return ['CC', 'BCC'].flatMap((name) => {
    const field = headers.get(name);
    if (field && field.type !== 'A') throw preconditionFailed(`invalid message: the header ${name} must be a list`);
    return field?.value.flatMap((item) => textOf(item) ?? []) ?? [];
  });
}
