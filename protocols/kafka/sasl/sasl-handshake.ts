import { ErrorCode } from '../error-codes.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int16, string } from '../wire/schema.ts';
import { MECHANISMS } from './login.ts';

/** After version 0 the mechanism's messages travel bare, and after version 1 in SaslAuthenticate. */
export const SaslHandshake = defineApi({
  name: 'SaslHandshake',
  key: 17,
  versions: '0-1',
  request: { mechanism: string('0+') },
  response: { errorCode: int16('0+'), mechanisms: array('0+', 'string') },
});

export const saslHandshakeHandler = defineHandler(
  SaslHandshake,
  ({ mechanism }, { login, version }) => ({
    errorCode: login.begin(mechanism, version === 0)?.errorCode ?? ErrorCode.None,
    mechanisms: [...MECHANISMS.keys()],
  }),
  { logsIn: true },
);
