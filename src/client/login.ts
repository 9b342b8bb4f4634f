import type { Command } from '../../protocols/native/wire/commands.ts';
import { ClientError } from './errors.ts';

/** A function is asked for each new connection, so that a token can be replaced while the client runs. */
export type Login =
  | { readonly username: string; readonly password: string }
  | { readonly token: string | (() => string) }
  | 'certificate';

export function checkLogin(login: Login | undefined): Login | undefined {
  if (login === undefined || login === 'certificate') return login;
  const isValid =
    typeof login === 'object' &&
    ('token' in login
      ? ['string', 'function'].includes(typeof login.token) && !('username' in login)
      : typeof login.password === 'string' && typeof login.username === 'string' && !login.username.includes(':'));
  if (isValid) return login;
  throw new ClientError(
    'InvalidArgument',
    "login must be { token }, 'certificate', or { username, password } with no colon in the name",
  );
}

export function authenticationOf(login: Login | undefined): Pick<Command<'connect'>, 'authMethodName' | 'authData'> {
  if (login === undefined) return {};
  if (login === 'certificate') return { authMethodName: 'tls' };
  if ('token' in login) {
    const { token } = login;
    return { authMethodName: 'token', authData: Buffer.from(typeof token === 'function' ? token() : token) };
  }
  return { authMethodName: 'basic', authData: Buffer.from(`${login.username}:${login.password}`) };
}
