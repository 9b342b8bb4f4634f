import { BAD_CREDENTIALS, checkAuthorizationId, LoginError, type Mechanism } from './mechanism.ts';

/** RFC 4616. */
export const plain: Mechanism = (broker, client) => async (message) => {
  const [authorizationId = '', username, password, excess] = message.split('\0', 4);
  if (!username || !password || excess !== undefined) {
    throw new LoginError('a PLAIN message must be an authorization id, a username and a password, parted by NULs');
  }
  checkAuthorizationId(authorizationId, username);
  if (!(await broker.access.authenticate(client, { username, password })))
    throw new LoginError(BAD_CREDENTIALS, username);
  return { reply: '', username };
};
