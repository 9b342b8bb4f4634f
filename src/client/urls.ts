import { ClientError } from './errors.ts';

export function parseBrokerUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'pulsar:' && url.hostname && !url.username) return url;
  throw new ClientError('InvalidArgument', "a broker's URL has the form pulsar://HOST:PORT");
}

/** Takes one broker, or several as in `pulsar://a:6650,b:6650`. */
export function parseServiceUrl(text: string): URL[] {
  const [first = '', ...others] = text.split(',');
  return [first, ...others.map((host) => `pulsar://${host}`)].map(parseBrokerUrl);
}
