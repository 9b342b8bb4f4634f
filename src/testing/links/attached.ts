import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { type Link, testBrokerError } from '../link.ts';
import type { AttachOptions } from '../types.ts';
import type { Answer } from '../wire.ts';

function parseUrl(text: string | undefined): URL {
  if (!text)
    throw testBrokerError('invalid', 'HEADRACE_URL is not set; run the tests under `headrace exec`, or give a url');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw testBrokerError('invalid', "the url must be that of the broker's HTTP port, such as http://127.0.0.1:15672");
}

function answerIn(response: IncomingMessage): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
    response.on('end', () => {
      const status = response.statusCode ?? 0;
      if (response.headers['content-type'] === 'application/json')
        resolve({ status, body: Buffer.concat(chunks).toString() });
      else reject(new Error(`it answered ${status}, and not as Headrace does`));
    });
  });
}

/** On `node:http`, because tests often mock `fetch`. Each command has a connection, so none is left open. */
export function attachOverHttp(text: string | undefined, { ca }: AttachOptions): Link {
  const base = parseUrl(text);
  const request = base.protocol === 'https:' ? httpsRequest : httpRequest;
  const post = (command: string, body: string): Promise<IncomingMessage> =>
    new Promise((resolve, reject) => {
      const url = new URL(`${base.pathname.replace(/\/+$/, '')}/.test/${command}`, base);
      const headers = { 'content-type': 'application/json' };
      request(url, { method: 'POST', headers, agent: false, ca }, resolve).on('error', reject).end(body);
    });
  return {
    async send(command, body) {
      try {
        return await answerIn(await post(command, body));
      } catch (error) {
        throw testBrokerError('unreachable', `cannot reach a broker at ${base.origin}: ${(error as Error).message}`);
      }
    },
    close: async () => undefined,
  };
}
