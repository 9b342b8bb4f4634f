import { CommandFailure, ExitCode } from '../cli/command-line.ts';

const EXIT_CODES: Readonly<Record<number, number>> = {
  401: ExitCode.refused,
  403: ExitCode.refused,
  404: ExitCode.notFound,
  409: ExitCode.conflict,
  503: ExitCode.unreachable,
};

export class ApiRefusal extends CommandFailure {
  readonly status: number;

  constructor(origin: string, status: number, reason: string) {
    const advice = status === 401 ? "; it takes an administrator's name and password" : '';
    super(`${origin} answered ${status}: ${reason}${advice}`, EXIT_CODES[status]);
    this.status = status;
  }
}

export const pathOf = (...names: string[]): string => `/${names.map(encodeURIComponent).join('/')}`;

function parsed(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

/** RabbitMQ's management API, on RabbitMQ or on Headrace. Paths start after `/api`. */
export class ManagementApi {
  readonly #url: string;
  readonly #fetch: typeof fetch;

  /** The URL has no login in it, and no slash at the end. */
  constructor({ url, fetch }: { url: string; fetch: typeof globalThis.fetch }) {
    this.#url = url;
    this.#fetch = fetch;
  }

  /** With a body it is a POST, as for `json`. */
  async bytes(path: string, body?: Buffer): Promise<Buffer> {
    const init = body && { method: 'POST', body: new Uint8Array(body) };
    const answer = await this.#fetch(`${this.#url}/api${path}`, init);
    const bytes = Buffer.from(await answer.arrayBuffer());
    if (answer.ok) return bytes;
    const { reason } = (parsed(bytes) ?? {}) as { reason?: unknown };
    throw new ApiRefusal(this.#url, answer.status, typeof reason === 'string' ? reason : 'it gave no reason');
  }

  async json<Answer>(path: string, body?: Buffer): Promise<Answer> {
    const answer = parsed(await this.bytes(path, body));
    if (answer === undefined) throw new CommandFailure(`${this.#url} does not answer as a management API does`);
    return answer as Answer;
  }
}
