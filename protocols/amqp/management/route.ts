import type { HttpResponse } from '../../http.ts';
import type { Call } from './call.ts';
import { stringify } from './json.ts';

/** The user tag that a route needs. `administrator` includes all, and each of the others includes `management`. */
export type Role = 'management' | 'policymaker' | 'monitoring' | 'administrator';

export interface Route {
  readonly method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  /** After `/api`. A segment such as `{name}` matches any. */
  readonly path: string;
  readonly role: Role;
  /** For the manual. */
  readonly summary: string;
  handle(call: Call): HttpResponse | Promise<HttpResponse>;
}

export function route(
  request: `${Route['method']} /${string}`,
  role: Role,
  summary: string,
  handle: Route['handle'],
): Route {
  const [method, path] = request.split(' ') as [Route['method'], string];
  return { method, path, role, summary, handle };
}

export const JSON_TYPE = { 'content-type': 'application/json' };
export const NO_CONTENT: HttpResponse = { status: 204 };

export function json(body: unknown, status = 200): HttpResponse {
  return { status, headers: JSON_TYPE, body: stringify(body) };
}

/** The answer to a PUT. */
export function stored(isNew: boolean): HttpResponse {
  return isNew ? { status: 201 } : NO_CONTENT;
}
