/** Copies `source`, which is not empty. To or from shared memory, `set` and `copy` mostly move a byte at a time. */
export function copyBytes(source: Buffer, target: Buffer, position: number): void {
  target.fill(source, position, position + source.length);
}
