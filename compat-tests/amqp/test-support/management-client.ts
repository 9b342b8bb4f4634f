import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Test } from 'tap';
import { eventually } from '../../support/eventually.ts';
import { uniqueName } from '../../support/target.ts';
import { LOGIN } from './login.ts';

type Scope = Pick<Test, 'teardown'>;
type Json = ReturnType<typeof JSON.parse>;

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Json;
}

export interface PolicyFields {
  pattern: string;
  definition: object;
  priority?: number;
  'apply-to'?: string;
}

/** A template tag that encodes each name, as in path`/queues/${'/'}/${queue}`. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return String.raw({ raw: parts }, ...names.map(encodeURIComponent));
}

/** Calls RabbitMQ's management API. Paths start after `/api`. */
export class ManagementClient {
  readonly url: string;
  readonly #credentials: string;

  constructor(url: string, user = LOGIN.username, password = LOGIN.password) {
    this.url = url;
    this.#credentials = `${user}:${password}`;
  }

  as(user: string, password: string): ManagementClient {
    return new ManagementClient(this.url, user, password);
  }

  /** Resolves whatever the status. A Buffer is sent as it is, and any other body as JSON. */
  async request(method: string, route: string, body?: unknown, headers: Record<string, string> = {}): Promise<Answer> {
    const bytes = body === undefined || Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body));
    const content = bytes ? { 'content-type': 'application/json', 'content-length': bytes.length } : {};
    const options = { method, auth: this.#credentials, agent: false, headers: { ...content, ...headers } };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      httpRequest(`${this.url}/api${route}`, options, resolve).on('error', reject).end(bytes);
    });
    const answer = await text(response);
    const isJson = answer !== '' && response.headers['content-type']?.includes('json');
    return { status: response.statusCode ?? 0, headers: response.headers, body: isJson ? JSON.parse(answer) : answer };
  }

  /** Resolves to the body, and fails unless the status is a success. So do `put`, `post` and `delete`. */
  get(route: string): Promise<Json> {
    return this.#succeed('GET', route);
  }

  put(route: string, body: unknown = {}): Promise<Json> {
    return this.#succeed('PUT', route, body);
  }

  post(route: string, body: unknown): Promise<Json> {
    return this.#succeed('POST', route, body);
  }

  delete(route: string): Promise<Json> {
    return this.#succeed('DELETE', route);
  }

  /** Resolves to the body once it meets the condition. RabbitMQ's figures lag by seconds. */
  async until(route: string, condition: (body: Json) => unknown): Promise<Json> {
    const attempt = async (): Promise<Answer | undefined> => {
      const answer = await this.request('GET', route);
      return answer.status === 200 && condition(answer.body) ? answer : undefined;
    };
    return (await eventually(attempt, `${route} to meet ${condition}`, { intervalMs: 50 })).body;
  }

  /** Sets a policy until the test ends, and resolves to its route. */
  policy(t: Scope, fields: PolicyFields, vhost = '/'): Promise<string> {
    return this.create(t, path`/policies/${vhost}/${uniqueName('policy')}`, fields);
  }

  operatorPolicy(t: Scope, fields: PolicyFields, vhost = '/'): Promise<string> {
    return this.create(t, path`/operator-policies/${vhost}/${uniqueName('policy')}`, fields);
  }

  /** A virtual host that the caller may use until the test ends. Resolves to its name. */
  async virtualHost(t: Scope): Promise<string> {
    const name = uniqueName('vhost');
    await this.create(t, path`/vhosts/${name}`);
    return name;
  }

  /** Puts a resource, which is deleted when the test ends. Resolves to the route. */
  async create(t: Scope, route: string, body: unknown = {}): Promise<string> {
    t.teardown(() => this.request('DELETE', route));
    await this.put(route, body);
    return route;
  }

  async #succeed(method: string, route: string, body?: unknown): Promise<Json> {
    const answer = await this.request(method, route, body);
    if (answer.status >= 300) throw new Error(`${method} ${route}: ${answer.status} ${JSON.stringify(answer.body)}`);
    return answer.body;
  }
}
