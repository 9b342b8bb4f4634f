import { unescape as percentDecoded } from 'node:querystring';
import { CommandFailure, ExitCode } from '../cli/command-line.ts';
import { type ClientTls, fetchWith } from '../cli/remote/fetch.ts';
import { readIfGiven } from '../cli/remote/remote.ts';
import { ManagementApi } from './management-api.ts';
import { type SourceTlsFlags, sourceTls } from './source-tls.ts';

export interface RabbitFlags extends SourceTlsFlags {
  readonly fromUser?: string;
  readonly fromPasswordFile?: string;
}

export interface RabbitLogin {
  readonly username: string;
  readonly password: string;
  readonly tls: ClientTls;
}

/** The text is not repeated in the refusal, since it may hold a password. */
export function parseRabbitUrl(text: string, scheme: 'amqp' | 'http', flag: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // A password with a bare `/`, `?` or `#` in it would otherwise be taken for part of the address, and shown.
  const isWhole = url?.hostname && !`${url.pathname}${url.search}${url.hash}`.includes('@');
  if (isWhole && [`${scheme}:`, `${scheme}s:`].includes(url.protocol)) return url;
  throw new CommandFailure(
    `${flag} must be an ${scheme}:// or ${scheme}s:// URL, with any special characters percent-encoded`,
    ExitCode.usage,
  );
}

export async function rabbitLoginOf(url: URL, flags: RabbitFlags, environment = process.env): Promise<RabbitLogin> {
  const named = flags.fromUser ?? percentDecoded(url.username);
  const given =
    (await readIfGiven(flags.fromPasswordFile, '--from-password-file'))?.trim() ??
    (percentDecoded(url.password) || environment.HEADRACE_FROM_PASSWORD);
  if (named && !given) {
    const remedy = 'set HEADRACE_FROM_PASSWORD or add --from-password-file';
    throw new CommandFailure(`${named} needs a password; ${remedy}`, ExitCode.usage);
  }
  return { username: named || 'guest', password: given || 'guest', tls: await sourceTls(flags) };
}

/** The URL may go on into `/api`, which is left out. */
export function rabbitApi(url: URL, { username, password, tls }: RabbitLogin): ManagementApi {
  const authorization = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  const prefix = url.pathname.replace(/\/api(\/.*)?$|\/+$/, '');
  return new ManagementApi({ url: url.origin + prefix, fetch: fetchWith(tls, { authorization }) });
}
