/** The client did something that has no error reply, so its connection ends. The message holds no text of the client's. */
export class ProtocolError extends Error {
  override readonly name = 'ProtocolError';
}
