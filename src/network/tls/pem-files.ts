import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { decodeText } from '../../../storage/text-file.ts';
import { StartupError } from '../../startup-error.ts';

/** A bundle of every public authority has a quarter of this. */
const MAX_FILE_BYTES = 1024 * 1024;
const BLOCK = /-----BEGIN ([A-Z0-9 ]+)-----\n[^-]*(?:-[^-]+)*-----END \1-----/g;

/** A file's text, with what to call it in a message. */
export interface TextFile {
  /** Such as `--tls-cert /etc/tls/tls.crt`. */
  readonly label: string;
  readonly text: string;
}

export async function readTextFile(flag: string, path: string): Promise<TextFile> {
  const label = `${flag} ${path}`;
  const unreadable = (cause: NodeJS.ErrnoException): never => {
    throw new StartupError(`cannot read ${label} (${cause.code}); give a file that this user can read`, { cause });
  };
  // A pipe could be read only once, and might never end.
  const status = await stat(path).catch(unreadable);
  if (!status.isFile() || status.size > MAX_FILE_BYTES) {
    throw new StartupError(`${label} is not a regular file of at most 1 MiB`);
  }
  const bytes = await readFile(path).catch(unreadable);
  try {
    return { label, text: decodeText(bytes) };
  } catch (cause) {
    throw new StartupError(`${label} is not text; convert DER, PKCS #12 or a Java key store to PEM`, { cause });
  }
}

/** Text around the blocks, such as what `openssl pkcs12` prints, is ignored. */
function blocksOf({ label, text }: TextFile, kind: RegExp): string[] {
  const tidy = text.replaceAll(/\r\n?/g, '\n').replaceAll(/^[^\S\n]+|[^\S\n]+$/gm, '');
  if (/-----[BE]/.test(tidy.replaceAll(BLOCK, '\n'))) {
    throw new StartupError(`${label} has a PEM block that is cut short or has lost its line breaks`);
  }
  return [...tidy.matchAll(BLOCK)].filter(([, name = '']) => kind.test(name)).map(([block]) => `${block}\n`);
}

export function certificatesIn(file: TextFile): [X509Certificate, ...X509Certificate[]] {
  const [first, ...others] = blocksOf(file, /^(X509 |TRUSTED )?CERTIFICATE$/).map((block, index) => {
    try {
      return new X509Certificate(block);
    } catch (cause) {
      throw new StartupError(`certificate ${index + 1} in ${file.label} is damaged`, { cause });
    }
  });
  if (!first) throw new StartupError(`${file.label} holds no certificate; give a PEM file with BEGIN CERTIFICATE`);
  return [first, ...others];
}

export function privateKeyIn(file: TextFile, passphraseFile: TextFile | undefined): KeyObject {
  const [key, another] = blocksOf(file, /PRIVATE KEY$/);
  if (!key) throw new StartupError(`${file.label} holds no private key; give a PEM file with BEGIN PRIVATE KEY`);
  if (another) throw new StartupError(`${file.label} holds more than one private key; keep the certificate's own`);
  const isEncrypted = /^-----BEGIN ENCRYPTED|^Proc-Type:.*ENCRYPTED/m.test(key);
  if (isEncrypted && !passphraseFile) {
    throw new StartupError(`${file.label} is encrypted; add --tls-key-passphrase-file`);
  }
  try {
    return createPrivateKey({ key, passphrase: passphraseFile?.text.split(/[\r\n]/, 1)[0] });
  } catch (cause) {
    const problem = isEncrypted
      ? `the first line of ${passphraseFile?.label} does not decrypt ${file.label}`
      : `the private key in ${file.label} is damaged, or of a kind that TLS does not use`;
    throw new StartupError(problem, { cause });
  }
}
