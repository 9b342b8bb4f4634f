import { createPrivateKey, X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { TestAuthority } from '../../../compat-tests/support/certificates.ts';
import { startBroker } from '../../start-broker.ts';
import { greet, startTlsBroker } from './test-support/tls-broker.ts';

const root = new TestAuthority();
const branch = new TestAuthority('Branch', root);
const { cert, key } = branch.server();
const encrypted = (type) =>
  createPrivateKey(key).export({ type, format: 'pem', cipher: 'aes-256-cbc', passphrase: ' pä ss' });

function write(t, files) {
  const folder = t.testdir();
  return Object.fromEntries(
    Object.entries({ tlsCert: cert, tlsKey: key, ...files }).map(([name, content]) => {
      if (content !== null) writeFileSync(join(folder, name), content);
      return [name, join(folder, name)];
    }),
  );
}

const utf16 = (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
const rsa = branch.server({ keyType: 'rsa' });
const USABLE = {
  'one file for both': { tlsCert: key + cert, tlsKey: cert + key },
  'RSA in PKCS #1': { tlsCert: rsa.cert, tlsKey: createPrivateKey(rsa.key).export({ type: 'pkcs1', format: 'pem' }) },
  'UTF-16 with CRLF': { tlsCert: utf16(cert), tlsKey: utf16(key) },
  'indented, behind notes': { tlsCert: `Bag Attributes\n---\n${cert.replaceAll(/^/gm, '  ')}`, tlsKey: key.trim() },
  'joined with no line break': { tlsCert: cert.replaceAll('-\n-', '--') },
  'an encrypted key': { tlsKey: encrypted('pkcs8'), tlsKeyPassphraseFile: ' pä ss\r\n' },
  "a key in OpenSSL's older encryption": { tlsKey: encrypted('sec1'), tlsKeyPassphraseFile: ' pä ss' },
};
for (const [name, files] of Object.entries(USABLE)) {
  t.test(`usable: ${name}`, async (t) => {
    const { endpoints } = await startTlsBroker(t, {}, { options: write(t, files), authority: root });
    const { socket } = await greet(endpoints.mirror, { ca: root.cert });
    t.ok(socket.authorized);
    socket.destroy();
  });
}

const REFUSED = [
  [{ tlsCert: null }, /^cannot read --tls-cert \S+ \(ENOENT\)/],
  [{ tlsCert: '' }, /^--tls-cert \S+ holds no certificate/],
  [{ tlsCert: key, tlsKey: cert }, /^--tls-cert \S+ holds no certificate/],
  [{ tlsKey: cert }, /^--tls-key \S+ holds no private key/],
  [{ tlsCert: new X509Certificate(cert).raw }, /^--tls-cert \S+ is not text; convert DER/],
  [{ tlsCert: cert.slice(0, -100) }, /^--tls-cert \S+ has a PEM block that is cut short/],
  [{ tlsKey: key.replaceAll('\n', '\\n') }, /^--tls-key \S+ has .* lost its line breaks/],
  [{ tlsCert: cert.replace('\nMII', '\nAAA') }, /^certificate 1 in --tls-cert \S+ is damaged/],
  [{ tlsKey: key.replace('\nMI', '\nAA') }, /^the private key in --tls-key \S+ is damaged/],
  [{ tlsKey: rsa.key }, /^--tls-key \S+ is not the key of --tls-cert/],
  [{ tlsKey: key + rsa.key }, /more than one private key/],
  [{ tlsCert: root.cert + cert }, /must start with the broker's own certificate/],
  [{ tlsKey: encrypted('pkcs8') }, /is encrypted; add --tls-key-passphrase-file$/],
  [
    { tlsKey: encrypted('sec1'), tlsKeyPassphraseFile: 'wrong' },
    /^the first line of \S+ \S+ does not decrypt \S+ \S+$/,
  ],
  [{ tlsClientCa: 'none' }, /^--tls-client-ca \S+ holds no certificate/],
  [{ tlsClientCa: Buffer.alloc(2 ** 20 + 1) }, /at most 1 MiB/],
];
for (const [files, message] of REFUSED) {
  t.test(`refused: ${message.source}`, (t) =>
    t.rejects(startBroker(write(t, files)), { name: 'StartupError', message }),
  );
}

t.test('half of the settings is refused', async (t) => {
  await t.rejects(startBroker({ tlsCert: 'a' }), { message: /^--tls-cert needs --tls-key/ });
  await t.rejects(startBroker({ tlsKey: 'a' }), { message: /^--tls-key needs --tls-cert/ });
  await t.rejects(startBroker({ tlsClientCa: 'a' }), { message: /^--tls-client-ca needs --tls-cert/ });
  await t.rejects(startBroker({ tlsCert: 'a', tlsKey: 'a', tlsClientAuth: 'required' }), {
    message: /^--tls-client-auth needs --tls-client-ca/,
  });
});
