import { constants, type X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { StartupError } from '../../startup-error.ts';
import { certificatesIn, privateKeyIn, readTextFile, type TextFile } from './pem-files.ts';

export interface CredentialPaths {
  readonly tlsCert: string;
  readonly tlsKey: string;
  readonly tlsKeyPassphraseFile: string | undefined;
  readonly tlsClientCa: string | undefined;
}

export interface CredentialFiles {
  readonly cert: TextFile;
  readonly key: TextFile;
  readonly passphrase: TextFile | undefined;
  readonly clientCa: TextFile | undefined;
}

/** Files that have been found to belong together. */
export interface Credentials {
  readonly certificate: X509Certificate;
  readonly context: SecureContextOptions;
}

const POLICY: SecureContextOptions = {
  minVersion: 'TLSv1.2',
  honorCipherOrder: true,
  // Without tickets every connection's certificate is checked afresh, and without renegotiation it stays the same.
  secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
};

export async function readCredentialFiles(paths: CredentialPaths): Promise<CredentialFiles> {
  const optional = async (flag: string, path: string | undefined): Promise<TextFile | undefined> =>
    path === undefined ? undefined : readTextFile(flag, path);
  return {
    cert: await readTextFile('--tls-cert', paths.tlsCert),
    key: await readTextFile('--tls-key', paths.tlsKey),
    passphrase: await optional('--tls-key-passphrase-file', paths.tlsKeyPassphraseFile),
    clientCa: await optional('--tls-client-ca', paths.tlsClientCa),
  };
}

/** Fails with a `StartupError` that names the file at fault. */
export function credentialsFrom(files: CredentialFiles): Credentials {
  const chain = certificatesIn(files.cert);
  const key = privateKeyIn(files.key, files.passphrase);
  const position = chain.findIndex((certificate) => certificate.checkPrivateKey(key));
  if (position < 0) throw new StartupError(`${files.key.label} is not the key of ${files.cert.label}`);
  if (position > 0) {
    throw new StartupError(`${files.cert.label} must start with the broker's own certificate, and then its issuers`);
  }
  const context: SecureContextOptions = {
    ...POLICY,
    cert: chain.join(''),
    key: key.export({ type: 'pkcs8', format: 'pem' }),
    ca: files.clientCa && certificatesIn(files.clientCa).map(String),
  };
  try {
    createSecureContext(context);
  } catch (cause) {
    throw new StartupError(`TLS cannot use ${files.cert.label}: ${reasonOf(cause as Error)}`, { cause });
  }
  return { certificate: chain[0], context };
}

/** OpenSSL's words, without its codes and source lines. */
export function reasonOf(error: Error & { reason?: string }): string {
  return error.reason ?? error.message;
}
