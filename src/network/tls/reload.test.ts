import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import t from 'tap';
import { TestAuthority, writeIdentity, writeTestTls } from '../../../compat-tests/support/certificates.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { spawnHeadrace } from '../../../compat-tests/support/headrace-process.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { CHECK_INTERVAL_MS, CredentialWatcher } from './credential-watcher.ts';
import { addressOf, greet, startTlsBroker } from './test-support/tls-broker.ts';

const DAY_MS = 86_400_000;
const serialOf = ({ cert }) => new X509Certificate(cert).serialNumber;

/** Lays the files out as Kubernetes mounts a secret: behind one link, which is swapped. */
async function watch(t) {
  const [folder, authority, logger] = [t.testdir(), new TestAuthority(), recordingLogger()];
  let version = 0;
  const mount = (identity) => {
    writeIdentity(join(folder, `..${++version}`), 'tls', identity);
    symlinkSync(`..${version}`, join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
    rmSync(join(folder, `..${version - 1}`), { recursive: true, force: true });
    return serialOf(identity);
  };
  const first = mount(authority.server());
  const [tlsCert, tlsKey] = ['tls.crt', 'tls.key'].map((name) => {
    symlinkSync(join('..data', name), join(folder, name));
    return join(folder, name);
  });
  const [livenessClock, wallClock] = [new ManualClock(), new ManualClock(Date.now())];
  const watcher = await CredentialWatcher.open({ tlsCert, tlsKey }, { livenessClock, wallClock, logger });
  t.teardown(() => watcher.close());
  /** Resolves to the serial number that is then in use. */
  const after = async (checkCount) => {
    for (let check = 0; check < checkCount; check++) {
      livenessClock.advance(CHECK_INTERVAL_MS);
      await eventually(() => livenessClock.pendingTimers === 1, 'the check to end', { intervalMs: 1 });
    }
    return watcher.current.certificate.serialNumber;
  };
  const news = () =>
    logger.lines.splice(0).map(({ level, message, fields }) => `${level}: ${fields.reason ?? message}`);
  return { authority, tlsCert, tlsKey, first, mount, after, news, wallClock };
}

t.test('a swap of links is taken once it has been read twice', async (t) => {
  const { authority, first, mount, after, news } = await watch(t);
  t.equal(await after(3), first);
  const second = mount(authority.server());
  t.same([await after(1), await after(1), await after(2)], [first, second, second]);
  t.same(news(), ['info: reloaded the TLS files']);
});

t.test('files that cannot be used keep the old ones, and are logged once', async (t) => {
  const { authority, tlsCert, tlsKey, first, after, news } = await watch(t);
  const next = authority.server();
  const steps = [
    [() => writeFileSync(tlsCert, next.cert.slice(0, 300)), /^error: .* cut short/],
    [() => writeFileSync(tlsCert, next.cert), /^error: .* is not the key of/],
    [() => rmSync(tlsKey), /^error: cannot read --tls-key/],
  ];
  for (const [change, line] of steps) {
    change();
    t.equal(await after(4), first);
    t.match(news(), { 0: line, length: 1 });
  }
  writeFileSync(tlsKey, next.key);
  t.equal(await after(2), serialOf(next));
});

t.test('a certificate is taken only while it is valid, and its end is announced', async (t) => {
  const { authority, first, mount, after, news, wallClock } = await watch(t);
  const inDays = (days) => new Date(Date.now() + days * DAY_MS);
  mount(authority.server({ notAfter: inDays(-0.5) }));
  t.equal(await after(2), first);
  const early = mount(authority.server({ notBefore: inDays(1), notAfter: inDays(21) }));
  t.equal(await after(2), first);
  const serials = [];
  for (const days of [2, 18, 2]) {
    wallClock.advance(days * DAY_MS);
    serials.push(await after(2));
  }
  t.same(serials, [early, early, early]);
  const expected = [
    /^error: .* expired on/,
    /^error: .* not valid before/,
    /^info/,
    /^warn: .* expires on/,
    /^warn: .* expired/,
  ];
  t.match(news(), { ...expected, length: 5 });
});

t.test('new connections get the new certificate and client CA, and open ones stay', async (t) => {
  const { endpoints, ca, authority, options, reloadTls } = await startTlsBroker(t);
  const { socket } = await greet(endpoints.mirror, { ca, ...authority.client('ann') });
  const next = new TestAuthority('Next');
  writeTestTls(t.testdirName, next);
  await reloadTls();
  await t.rejects(greet(endpoints.mirror, { ca }), { code: /VERIFY|SELF_SIGNED/ });
  await t.rejects(greet(endpoints.mirror, { ca: next.cert, ...authority.client('ann') }));

  writeFileSync(options.tlsKey, '');
  await t.rejects(reloadTls(), /holds no private key/);
  const later = await greet(endpoints.mirror, { ca: next.cert, ...next.client('bob') });
  later.socket.destroy();
  t.equal(later.seen.certifiedName, 'bob');
  t.equal((await socket.end('still here').toArray()).join(''), 'still here');
});

t.test('headrace serve reloads on SIGHUP, and by itself when the files change', async (t) => {
  const folder = t.testdir();
  const { flags, authority } = writeTestTls(folder);
  const broker = await spawnHeadrace({ args: ['--in-memory', ...flags] });
  try {
    t.match(broker.endpoints, { amqp: /^amqps:/, http: /^https:/ });
    const reloads = () => broker.output().split('reloaded the TLS files').length - 1;
    process.kill(broker.pid, 'SIGHUP');
    await eventually(() => reloads() === 1, 'a reload of files that have not changed');
    const next = authority.server();
    writeIdentity(folder, 'server', next);
    await eventually(() => reloads() === 2, 'a reload of the new files');
    const socket = connect({ ...addressOf(broker.endpoints.kafka), ca: authority.cert });
    await once(socket, 'secureConnect');
    t.equal(socket.getPeerCertificate().serialNumber, serialOf(next));
    socket.destroy();
  } finally {
    t.match(await broker.stop(), { code: 0 });
  }
});
