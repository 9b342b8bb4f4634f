import type { z } from 'zod';
import type { Principal } from '../../broker/access.ts';
import type { HttpRequest } from '../../protocols/http.ts';
import type { Caller, Role } from '../../protocols/http-login.ts';
import type { AdminHost } from './host.ts';
import type { SearchQueue } from './search-queue.ts';
import type { Sessions } from './sessions.ts';
import type { Shown } from './types.ts';

/** What all requests share. */
export interface Admin extends AdminHost {
  readonly sessions: Sessions;
  readonly searches: SearchQueue;
  /** By the liveness clock. */
  readonly startedAtMs: number;
}

/** A request whose query and body have passed its route's schemas. */
export interface Visit<Query = unknown, Body = unknown> extends Admin {
  readonly request: HttpRequest;
  readonly query: Query;
  readonly body: Body;
  /** Of the answer. */
  readonly headers: Record<string, string>;
  /** The name that stands for `{name}` in the path. */
  parameter(name: string): string;
}

/** A visit by a user who has the route's role. */
export interface Call<Query = unknown, Body = unknown> extends Visit<Query, Body> {
  readonly caller: Caller;
  readonly principal: Principal;
  /** Adds to the line that records a change. Never give it a secret or a message. */
  note(fields: object): void;
}

interface Declaration<Query, Body, Answer> {
  /** OpenAPI's `operationId`, and the name of the client's method. */
  readonly id: string;
  readonly summary: string;
  readonly query?: Query;
  readonly body?: Body;
  readonly maxBodyBytes?: number;
  /** Without it the answer is 204. */
  readonly answer?: Answer;
  /** The answer is 201. */
  readonly creates?: true;
}

interface DeclaredRoute extends Declaration<z.ZodObject, z.ZodType, z.ZodType> {
  readonly method: 'GET' | 'PUT' | 'POST' | 'PATCH' | 'DELETE';
  /** After `/v1`. */
  readonly path: string;
}

export type Route = DeclaredRoute &
  ({ readonly role: Role; handle(call: Call): unknown } | { readonly role: 'anyone'; handle(visit: Visit): unknown });

type RequestLine = `${Route['method']} /${string}`;
type Result<Answer> = Answer extends z.ZodType ? Shown<Answer> | Promise<Shown<Answer>> : unknown;

function partsOf(request: RequestLine): Pick<Route, 'method' | 'path'> {
  const [method, path] = request.split(' ') as [Route['method'], string];
  return { method, path };
}

/** One declaration checks a request, types its handler, and describes it in the OpenAPI document. */
export function route<
  Query extends z.ZodObject,
  Body extends z.ZodType,
  Answer extends z.ZodType | undefined = undefined,
>(
  request: RequestLine,
  declaration: Declaration<Query, Body, Answer> & { readonly role: Role },
  handle: (call: Call<z.output<Query>, z.output<Body>>) => Result<NoInfer<Answer>>,
): Route {
  return { ...partsOf(request), ...declaration, handle };
}

/** As `route`, for one that needs no login. */
export function openRoute<Body extends z.ZodType, Answer extends z.ZodType | undefined = undefined>(
  request: RequestLine,
  declaration: Declaration<never, Body, Answer>,
  handle: (visit: Visit<unknown, z.output<Body>>) => Result<NoInfer<Answer>>,
): Route {
  return { ...partsOf(request), ...declaration, role: 'anyone', handle };
}

export function statusOf({ answer, creates }: Route): number {
  if (!answer) return 204;
  return creates ? 201 : 200;
}
