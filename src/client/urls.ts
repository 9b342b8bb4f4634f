import { ClientError } from './errors.ts';

export function parseBrokerUrl(text: string, scheme: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === `${scheme}:` && url.hostname && !url.username) return url;
  throw new ClientError('InvalidArgument', `a broker's URL has the form ${scheme}://HOST:PORT`);
}

/** Takes one broker, or several as in `pulsar://a:6650,b:6650`. */
export function parseServiceUrl(text: string): [URL, ...URL[]] {
  const [first = '', ...others] = text.split(',');
  const scheme = /^\s*pulsar\+ssl:/i.test(first) ? 'pulsar+ssl' : 'pulsar';
  return [parseBrokerUrl(first, scheme), ...others.map((host) => parseBrokerUrl(`${scheme}://${host}`, scheme))];
}
