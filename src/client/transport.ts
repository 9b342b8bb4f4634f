import { createRequire } from 'node:module';
import { connect, isIP, type Socket } from 'node:net';
import { ClientError } from './errors.ts';

/** In PEM, as `node:tls` takes them. */
export interface TlsOptions {
  /** The authorities to trust, in place of Node's own. */
  readonly ca?: string | Buffer | (string | Buffer)[];
  /** The client's own certificate, followed by its issuers. */
  readonly cert?: string | Buffer;
  readonly key?: string | Buffer;
  readonly passphrase?: string;
}

/** Opens a socket to the broker at a URL. */
export type Transport = (url: URL) => Socket;

const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

const plain: Transport = (url) => connect({ host: hostOf(url), port: Number(url.port || 6650), noDelay: true });

export function transportFor({ protocol }: URL, options: TlsOptions | undefined): Transport {
  if (protocol === 'pulsar+ssl:') return encrypted(options ?? {});
  if (options) throw new ClientError('InvalidArgument', 'the option tls needs a pulsar+ssl:// URL');
  return plain;
}

function encrypted({ ca, cert, key, passphrase }: TlsOptions): Transport {
  const tls = createRequire(import.meta.url)('node:tls') as typeof import('node:tls');
  if ((cert === undefined) !== (key === undefined)) {
    throw new ClientError('InvalidArgument', 'tls needs both of cert and key, or neither');
  }
  // Node would take a path for a list of no authorities.
  if (ca !== undefined && ![ca].flat().every((pem) => pem.includes('-----BEGIN '))) {
    throw new ClientError('InvalidArgument', 'tls.ca must be the text of PEM certificates, not a path');
  }
  try {
    const secureContext = tls.createSecureContext({ ca, cert, key, passphrase, minVersion: 'TLSv1.2' });
    return (url) => {
      const [host, port] = [hostOf(url), Number(url.port || 6651)];
      return tls.connect({ host, port, servername: isIP(host) ? undefined : host, secureContext }).setNoDelay();
    };
  } catch (cause) {
    throw new ClientError('InvalidArgument', `tls.cert and tls.key cannot be used: ${(cause as Error).message}`, {
      cause,
    });
  }
}
