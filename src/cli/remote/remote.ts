import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { decodeText } from '../../../storage/text-file.ts';
import { CommandFailure, ExitCode } from '../command-line.ts';
import { type ClientTls, fetchWith } from './fetch.ts';

const DEFAULT_URL = 'http://127.0.0.1:15672';

export interface RemoteFlags {
  readonly url?: string;
  readonly user?: string;
  readonly passwordFile?: string;
  readonly caFile?: string;
  readonly certFile?: string;
  readonly keyFile?: string;
}

/** A running broker, as a command reaches it. */
export interface Remote {
  /** Of its HTTP port, with no login in it and no slash at the end. */
  readonly url: string;
  /** For its other ports. Undefined if no user was named, as with a token. */
  readonly login: { readonly username: string; readonly password: string } | undefined;
  readonly tls: ClientTls;
  /** Adds the login, which is guest's unless another was given. Fails with a `CommandFailure` if there is no answer. */
  readonly fetch: typeof fetch;
}

/** No flag takes a secret, since other users of the machine can read a command line. */
export function addRemoteFlags(command: Command): Command {
  return command
    .optionsGroup('Reaching the broker:')
    .option('--url <url>', `its HTTP port (default: $HEADRACE_URL, or ${DEFAULT_URL})`)
    .option('--user <name>', 'who to log in as (default: $HEADRACE_USER, or $HEADRACE_TOKEN, or guest)')
    .option('--password-file <file>', 'holds the password (default: $HEADRACE_PASSWORD)')
    .option('--ca-file <file>', "PEM certificates to trust, in place of the system's")
    .option('--cert-file <file>', 'a PEM client certificate')
    .option('--key-file <file>', 'its key, if that is in another file')
    .optionsGroup('Options:');
}

/** The text of a file that a flag names. */
export async function readFlagFile(path: string, flag: string): Promise<string> {
  try {
    return decodeText(await readFile(path));
  } catch (cause) {
    const reason = (cause as NodeJS.ErrnoException).code;
    throw new CommandFailure(`cannot read ${path}, which ${flag} names (${reason})`, ExitCode.usage);
  }
}

export async function readIfGiven(path: string | undefined, flag: string): Promise<string | undefined> {
  return path === undefined ? undefined : readFlagFile(path, flag);
}

function parseUrl(text: string): URL {
  const withScheme = text.includes('://') ? text : `http://${text}`;
  const url = URL.canParse(withScheme) ? new URL(withScheme) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new CommandFailure(`the broker's URL must be that of its HTTP port, such as ${DEFAULT_URL}`, ExitCode.usage);
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    // A bare percent sign.
    return text;
  }
}

async function loginOf(flags: RemoteFlags, url: URL, environment: NodeJS.ProcessEnv): Promise<Remote['login']> {
  const username = flags.user ?? (unescaped(url.username) || environment.HEADRACE_USER);
  if (!username) {
    if (flags.passwordFile === undefined) return undefined;
    throw new CommandFailure('whose is the password? add --user NAME', ExitCode.usage);
  }
  const password =
    flags.passwordFile === undefined
      ? unescaped(url.password) || environment.HEADRACE_PASSWORD
      : (await readFlagFile(flags.passwordFile, '--password-file')).trim();
  if (password) return { username, password };
  throw new CommandFailure(
    `${username} needs a password; set HEADRACE_PASSWORD or add --password-file`,
    ExitCode.usage,
  );
}

/** `prefix` is what the three flags start with. */
export async function readClientTls(
  { caFile, certFile, keyFile = certFile }: RemoteFlags,
  prefix = '--',
): Promise<ClientTls> {
  return {
    ca: await readIfGiven(caFile, `${prefix}ca-file`),
    cert: await readIfGiven(certFile, `${prefix}cert-file`),
    key: await readIfGiven(keyFile, `${prefix}key-file`),
  };
}

export async function resolveRemote(flags: RemoteFlags, environment = process.env): Promise<Remote> {
  const url = parseUrl(flags.url ?? (environment.HEADRACE_URL || DEFAULT_URL));
  const login = await loginOf(flags, url, environment);
  const tls = await readClientTls(flags);
  const basic = Buffer.from(login ? `${login.username}:${login.password}` : 'guest:guest').toString('base64');
  const token = login ? undefined : environment.HEADRACE_TOKEN?.trim();
  return {
    url: `${url.origin}${url.pathname.replace(/\/+$/, '')}`,
    login,
    tls,
    fetch: fetchWith(tls, { authorization: token ? `Bearer ${token}` : `Basic ${basic}` }),
  };
}
