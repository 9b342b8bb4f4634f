import type { ParsedRequest } from '../connection/router.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler } from '../request-handler.ts';
import { FRAME_SIZE_BYTES } from '../wire/codec.ts';
import { bytes, defineApi, int16, int64, type ResponseOf, string } from '../wire/schema.ts';

export const SaslAuthenticate = defineApi({
  name: 'SaslAuthenticate',
  key: 36,
  versions: '0-2',
  flexibleVersions: '2+',
  request: { authBytes: bytes('0+') },
  response: {
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+' }),
    authBytes: bytes('0+'),
    // Zero: a login does not expire.
    sessionLifetimeMs: int64('1+'),
  },
});

export const saslAuthenticateHandler = defineHandler(
  SaslAuthenticate,
  async ({ authBytes }, { login }) => {
    const reply = await login.step(authBytes);
    if (!(reply instanceof Refusal)) return { errorCode: ErrorCode.None, errorMessage: null, authBytes: reply };
    return { errorCode: reply.errorCode, errorMessage: reply.errorMessage, authBytes: Buffer.alloc(0) };
  },
  { logsIn: true },
);

/** A bare reply has no place for an error, so a refusal is told by closing the connection. */
function encodeBare(_correlationId: number, response: object): Buffer[] {
  const { errorCode, authBytes } = response as ResponseOf<typeof SaslAuthenticate>;
  if (errorCode !== ErrorCode.None) return [];
  const size = Buffer.alloc(FRAME_SIZE_BYTES);
  size.writeInt32BE(authBytes.length);
  return [size, authBytes];
}

/** A frame that follows SaslHandshake v0, as the request that it stands for. */
export function bareTokenRequest(authBytes: Buffer, clientId: string): ParsedRequest {
  return {
    header: { apiKey: SaslAuthenticate.key, version: 0, correlationId: 0, clientId },
    handler: saslAuthenticateHandler,
    codec: { encodeResponse: encodeBare },
    body: { authBytes } as ParsedRequest['body'],
    sizeBytes: authBytes.length,
    slab: undefined,
  };
}
