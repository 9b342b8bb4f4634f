import { createHash } from 'node:crypto';

const PLAIN_SEGMENT = /^[A-Za-z0-9_-][A-Za-z0-9._-]{0,127}$/;

/** A name that is long or not plain is replaced by its digest, which `~` keeps apart from every plain name. */
function segmentOf(name: string | number): string {
  const text = String(name);
  return PLAIN_SEGMENT.test(text) ? text : `~${createHash('sha256').update(text, 'utf16le').digest('base64url')}`;
}

/**
 * Builds a key from any names, one segment each, so that no user's text can add a level or outgrow the key limit.
 * A name cannot be read back from its key: store it in the value.
 */
export function metadataKey(...names: readonly (string | number)[]): string {
  return names.map(segmentOf).join('/');
}
