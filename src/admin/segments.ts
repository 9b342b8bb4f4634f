/** URL parsers drop the segments `.` and `..` however they are encoded, and proxies drop empty ones. */
const NEEDS_MARK = /^(\.{0,2}$|~)/;

/** A name as one segment of a path. A `~` goes before a name that would be lost, and before one that starts with `~`. */
export function segmentOf(name: string): string {
  return encodeURIComponent(NEEDS_MARK.test(name) ? `~${name}` : name);
}

/** Of a segment that has been percent-decoded. */
export function nameIn(segment: string): string {
  return segment.replace(/^~/, '');
}
