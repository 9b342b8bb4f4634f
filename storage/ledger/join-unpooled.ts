/** A copy with memory of its own, since a slice of a socket's buffer or of Node's pool would keep all of that alive. */
export function joinUnpooled(parts: readonly Buffer[]): Buffer {
  const joined = Buffer.allocUnsafeSlow(parts.reduce((sum, part) => sum + part.length, 0));
  let position = 0;
  for (const part of parts) position += part.copy(joined, position);
  return joined;
}
