import { createHash, generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { join } from 'node:path';
import * as der from './der.ts';

const DAY_MS = 86_400_000;

const Oid = {
  commonName: '2.5.4.3',
  organisation: '2.5.4.10',
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  authorityKeyId: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  server: '1.3.6.1.5.5.7.3.1',
  client: '1.3.6.1.5.5.7.3.2',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
};
const SIGNATURE_ALGORITHM = der.sequence(der.objectId(Oid.ecdsaWithSha256));

/** In PEM, under the names that `tls.connect` takes. The key is in PKCS #8. */
export interface Identity {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateOptions {
  /** Host names and IPv4 addresses. */
  readonly hosts?: readonly string[];
  readonly usage?: 'server' | 'client';
  readonly keyType?: 'ec' | 'rsa';
  /** A day ago by default. */
  readonly notBefore?: Date;
  /** In 90 days by default. */
  readonly notAfter?: Date;
}

interface Subject {
  readonly name: Buffer;
  readonly keyId: Buffer;
  readonly publicKey: Buffer;
  readonly privateKey: KeyObject;
}

function newSubject(commonNames: readonly string[], keyType = 'ec'): Subject {
  const pair =
    keyType === 'rsa'
      ? generateKeyPairSync('rsa', { modulusLength: 2048 })
      : generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const publicKey = pair.publicKey.export({ type: 'spki', format: 'der' });
  const part = (oid: string, text: string): Buffer => der.setOf(der.sequence(der.objectId(oid), der.utf8String(text)));
  return {
    name: der.sequence(part(Oid.organisation, 'Tests'), ...commonNames.map((name) => part(Oid.commonName, name))),
    keyId: createHash('sha1').update(publicKey).digest(),
    publicKey,
    privateKey: pair.privateKey,
  };
}

function extension(oid: string, value: Buffer, isCritical = false): Buffer {
  return der.sequence(der.objectId(oid), ...(isCritical ? [der.TRUE] : []), der.octetString(value));
}

function alternativeName(host: string): Buffer {
  if (!isIPv4(host)) return der.tagged(0x82, Buffer.from(host));
  return der.tagged(0x87, Buffer.from(host.split('.').map(Number)));
}

function certify(subject: Subject, issuer: Subject, extensions: Buffer[], options: CertificateOptions = {}): string {
  const { notBefore = new Date(Date.now() - DAY_MS), notAfter = new Date(Date.now() + 90 * DAY_MS) } = options;
  const keyIds = [
    extension(Oid.subjectKeyId, der.octetString(subject.keyId)),
    extension(Oid.authorityKeyId, der.sequence(der.tagged(0x80, issuer.keyId))),
  ];
  const signed = der.sequence(
    der.tagged(0xa0, der.integer(Buffer.from([2]))),
    der.integer(Buffer.concat([Buffer.from([1]), randomBytes(15)])),
    SIGNATURE_ALGORITHM,
    issuer.name,
    der.sequence(der.time(notBefore), der.time(notAfter)),
    subject.name,
    subject.publicKey,
    der.tagged(0xa3, der.sequence(...extensions, ...keyIds)),
  );
  const whole = der.sequence(signed, SIGNATURE_ALGORITHM, der.bitString(sign('sha256', signed, issuer.privateKey)));
  const lines = whole.toString('base64').replaceAll(/.{1,64}/g, '$&\n');
  return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
}

/** A certificate authority that lives as long as the test. Its certificates pass the strict checks of Python and Go. */
export class TestAuthority {
  /** In PEM. */
  readonly cert: string;
  readonly #subject: Subject;
  /** What follows a certificate that it issues: itself, unless it is a root. */
  readonly #chain: string;

  constructor(name = 'Test CA', parent?: TestAuthority) {
    this.#subject = newSubject([name]);
    const signsCertificates = der.bitString(Buffer.from([0x06]), 1);
    this.cert = certify(this.#subject, parent ? parent.#subject : this.#subject, [
      extension(Oid.basicConstraints, der.sequence(der.TRUE), true),
      extension(Oid.keyUsage, signsCertificates, true),
    ]);
    this.#chain = parent ? this.cert + parent.#chain : '';
  }

  /** For `localhost` and `127.0.0.1`, unless `hosts` says otherwise. */
  server(options: CertificateOptions = {}): Identity {
    return this.issue(['localhost'], { hosts: ['localhost', '127.0.0.1'], usage: 'server', ...options });
  }

  client(commonName: string, options: CertificateOptions = {}): Identity {
    return this.issue([commonName], { usage: 'client', ...options });
  }

  issue(commonNames: readonly string[], options: CertificateOptions = {}): Identity {
    const { hosts, usage, keyType } = options;
    const subject = newSubject(commonNames, keyType);
    const extensions = [extension(Oid.basicConstraints, der.sequence(), true)];
    if (usage) extensions.push(extension(Oid.extendedKeyUsage, der.sequence(der.objectId(Oid[usage]))));
    if (hosts) extensions.push(extension(Oid.subjectAltName, der.sequence(...hosts.map(alternativeName))));
    return {
      cert: certify(subject, this.#subject, extensions, options) + this.#chain,
      key: subject.privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
    };
  }
}

/** Writes `NAME.crt` and `NAME.key`, and returns their paths. */
export function writeIdentity(folder: string, name: string, { cert, key }: Identity): Identity {
  const paths = { cert: join(folder, `${name}.crt`), key: join(folder, `${name}.key`) };
  mkdirSync(folder, { recursive: true });
  writeFileSync(paths.cert, cert);
  writeFileSync(paths.key, key, { mode: 0o600 });
  return paths;
}

export interface TestTls {
  readonly authority: TestAuthority;
  /** For `startBroker`: a certificate for loopback. Clients may show one of the authority's, and need not. */
  readonly options: {
    readonly tlsCert: string;
    readonly tlsKey: string;
    readonly tlsClientCa: string;
    readonly tlsClientAuth: 'optional';
  };
  /** The same for `headrace serve`. */
  readonly flags: string[];
}

export function writeTestTls(folder: string, authority = new TestAuthority()): TestTls {
  const { cert: tlsCert, key: tlsKey } = writeIdentity(folder, 'server', authority.server());
  const tlsClientCa = join(folder, 'ca.crt');
  writeFileSync(tlsClientCa, authority.cert);
  const flags = [
    '--tls-cert',
    tlsCert,
    '--tls-key',
    tlsKey,
    '--tls-client-ca',
    tlsClientCa,
    '--tls-client-auth',
    'optional',
  ];
  return { authority, options: { tlsCert, tlsKey, tlsClientCa, tlsClientAuth: 'optional' }, flags };
}
