import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { CommandFailure, ExitCode } from '../command-line.ts';

/** How long a server may be silent. An import of definitions can take minutes. */
const SILENCE_MS = 300_000;

/** In PEM. */
export interface ClientTls {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

function adviceFor({ code = '' }: NodeJS.ErrnoException): string {
  if (code === 'ECONNREFUSED') return '; is it running, and is that its HTTP port?';
  if (code === 'EPROTO') return '; if it does not speak TLS, use http://';
  if (code.startsWith('HPE_')) return '; that is not an HTTP port';
  return /CERT|SIGNATURE/.test(code) ? '; if its authority is your own, add --ca-file' : '';
}

/** As `fetch`, which on Node 20 cannot be given certificates, and refuses some ports. It follows no redirect. */
export function fetchWith(tls: ClientTls, commonHeaders: Readonly<Record<string, string>> = {}): typeof fetch {
  return async (input, init = {}) => {
    const url = new URL(input instanceof Request ? input.url : input);
    const headers = { ...commonHeaders, ...Object.fromEntries(new Headers(init.headers)) };
    const body = init.body ? Buffer.from(await new Response(init.body).arrayBuffer()) : undefined;
    if (body) headers['content-length'] = String(body.length);
    const options = { ...tls, method: init.method, headers, signal: init.signal ?? undefined, timeout: SILENCE_MS };
    try {
      const answer = await new Promise<IncomingMessage>((resolve, reject) => {
        const request = (url.protocol === 'https:' ? secureRequest : plainRequest)(url, options, resolve);
        request.on('timeout', () => request.destroy(new Error(`it was silent for ${SILENCE_MS / 1000} s`)));
        request.on('error', reject).end(body);
      });
      const content = await buffer(answer);
      return new Response(content.length === 0 ? null : content, {
        status: answer.statusCode,
        headers: Object.entries(answer.headers).map(([name, value]) => [name, String(value)]),
      });
    } catch (cause) {
      init.signal?.throwIfAborted();
      const error = cause as NodeJS.ErrnoException;
      const reason = `${error.code ?? error.message}${adviceFor(error)}`;
      throw new CommandFailure(`no answer from ${url.origin}: ${reason}`, ExitCode.unreachable);
    }
  };
}
