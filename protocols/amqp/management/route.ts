import type { HttpResponse } from '../../http.ts';
import type { Role } from '../../http-login.ts';
import { stringify } from '../../json.ts';
import type { Call } from './call.ts';
import type { Row } from './listing.ts';

/** See spread.ts for those that have rows or a part. */
export interface Handling {
  handle(call: Call): HttpResponse | Promise<HttpResponse>;
  rows?(call: Call): Row[];
  part?(call: Call): unknown;
}

export interface RouteOptions {
  /** If it is not `MAX_REQUEST_BYTES`. */
  readonly maxBodyBytes?: number;
  /** The path names a virtual host, but the route uses only what every broker knows of it. */
  readonly needsNoOwner?: boolean;
}

export interface Route extends Handling, RouteOptions {
  readonly method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  /** After `/api`. A segment such as `{name}` matches any. */
  readonly path: string;
  readonly role: Role;
  /** For the manual. */
  readonly summary: string;
}

export function route(
  request: `${Route['method']} /${string}`,
  role: Role,
  summary: string,
  handling: Handling | Handling['handle'],
): Route {
  const [method, path] = request.split(' ') as [Route['method'], string];
  return { method, path, role, summary, ...(typeof handling === 'function' ? { handle: handling } : handling) };
}

export function withOptions(options: RouteOptions, ...routes: Route[]): Route[] {
  return routes.map((each) => ({ ...each, ...options }));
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
