import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { type IncomingMessage, request as requestPlain } from 'node:http';
import { request as requestSecure } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { BrokerOptions } from '../../src/index.ts';
import { type TestAuthority, writeTestTls } from './certificates.ts';

export interface Login {
  readonly username: string;
  readonly password: string;
}

/** What gives a broker TLS, required logins and a first administrator. */
export interface SecureSetup {
  readonly authority: TestAuthority;
  readonly admin: Login;
  readonly options: BrokerOptions;
  readonly flags: string[];
}

const newPassword = (): string => randomBytes(12).toString('hex');

export function writeSecureSetup(folder: string): SecureSetup {
  const { authority, options, flags } = writeTestTls(folder);
  const [admin, passwordFile] = [{ username: 'admin', password: newPassword() }, join(folder, 'admin-password')];
  writeFileSync(passwordFile, admin.password);
  return {
    authority,
    admin,
    options: { ...options, requireLogin: true, adminUser: admin.username, adminPassword: admin.password },
    flags: [...flags, '--require-login', '--admin-user', admin.username, '--admin-password-file', passwordFile],
  };
}

/** Calls the management API on a connection of its own, and fails unless the status is a success. */
export async function callApi(method: string, url: string, login: Login, body?: object, ca?: string): Promise<unknown> {
  const headers = { 'content-type': 'application/json' };
  const options = { method, headers, auth: `${login.username}:${login.password}`, agent: false, ca };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const request = (ca ? requestSecure : requestPlain)(url, options, resolve);
    request.on('error', reject).end(body && JSON.stringify(body));
  });
  const answer = await text(response);
  if (Number(response.statusCode) >= 300) throw new Error(`${method} ${url}: ${response.statusCode} ${answer}`);
  return answer && JSON.parse(answer);
}

/** The user has no tag, and may use the names that match `pattern` in the virtual host `/`. */
export async function addUser(
  { admin, authority }: SecureSetup,
  http: string,
  username: string,
  pattern: string,
): Promise<Login & { token: string }> {
  const call = (method: string, path: string, body: object) =>
    callApi(method, `${http}/api${path}`, admin, body, authority.cert);
  const password = newPassword();
  await call('PUT', `/users/${username}`, { password, tags: '' });
  const write = `${pattern}|^amq\\.default$`;
  await call('PUT', `/permissions/%2F/${username}`, { configure: pattern, write, read: pattern });
  const { token } = (await call('POST', `/users/${username}/tokens`, {})) as { token: string };
  return { username, password, token };
}
