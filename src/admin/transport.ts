/** A refusal by the broker. Where there was no answer, `status` is 0 and `code` is `unreachable`. */
export class AdminError extends Error {
  override readonly name = 'AdminError';
  readonly status: number;
  /** Such as `invalid`, `unauthorized`, `forbidden`, `not_found`, `exists`, `busy` or `unavailable`. */
  readonly code: string;
  readonly reason: string;

  constructor(status: number, code: string, reason: string, options?: ErrorOptions) {
    super(reason, options);
    this.status = status;
    this.code = code;
    this.reason = reason;
  }
}

export interface FetchOptions {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

export interface AdminClientOptions {
  /** Such as `http://127.0.0.1:15672`. In the console, where its page is. */
  readonly url: string;
  /** The global one will do. */
  readonly fetch: (url: string, options: FetchOptions) => Promise<{ status: number; text(): Promise<string> }>;
  /** Left out in a browser, which has the cookie that `logIn` sets. */
  readonly credentials?:
    | { readonly username: string; readonly password: string }
    | { readonly token: string }
    | undefined;
  /** Ends every request, with the signal's own reason. */
  readonly signal?: AbortSignal | undefined;
}

export interface RequestParts {
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>> | undefined;
  readonly body?: object;
}

function authorizationOf(credentials: NonNullable<AdminClientOptions['credentials']>): string {
  if ('token' in credentials) return `Bearer ${credentials.token}`;
  const bytes = new TextEncoder().encode(`${credentials.username}:${credentials.password}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

function urlOf(base: string, path: string, query: RequestParts['query'] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)])).toString();
  return `${base.replace(/\/+$/, '')}/v1${path}${search && `?${search}`}`;
}

/** Node's `fetch` says only that it failed, and keeps the reason in its cause. */
function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause === undefined
    ? error.message || ('code' in error ? String(error.code) : error.name)
    : explain(error.cause);
}

function answerOf(url: string, status: number, text: string): unknown {
  if (status === 204) return undefined;
  let body: { error?: unknown; reason?: unknown } | null = null;
  try {
    body = JSON.parse(text);
  } catch {
    // A proxy's page, or another server's. It is reported below.
  }
  if (body && status < 300) return body;
  if (typeof body?.error === 'string' && typeof body.reason === 'string') {
    throw new AdminError(status, body.error, body.reason);
  }
  throw new AdminError(status, 'bad_response', `${url} answered ${status}, and not as Headrace's admin API does`);
}

export async function send<Answer>(
  { url, fetch, credentials, signal }: AdminClientOptions,
  method: string,
  path: string,
  { query, body }: RequestParts = {},
): Promise<Answer> {
  const headers = {
    // Keeps a browser from asking for a password itself.
    'x-requested-with': 'headrace',
    ...(credentials && { authorization: authorizationOf(credentials) }),
    ...(body && { 'content-type': 'application/json' }),
  };
  const options = { method, headers, ...(body && { body: JSON.stringify(body) }), ...(signal && { signal }) };
  const { status, text } = await fetch(urlOf(url, path, query), options)
    .then(async (response) => ({ status: response.status, text: await response.text() }))
    .catch((cause: unknown) => {
      signal?.throwIfAborted();
      throw new AdminError(0, 'unreachable', `no answer from ${url || 'the broker'}: ${explain(cause)}`, { cause });
    });
  return answerOf(url, status, text) as Answer;
}
