import t, { type Test } from 'tap';
import type { BrokerOptions } from '../../src/config/broker-options.ts';
import type { Endpoints } from '../../src/start-broker.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { refusal } from '../amqp/test-support/refusals.ts';
import { CONNECT, RawClient } from '../native/test-support/raw-client.ts';
import { fromAfar, REMOTE_HOST } from './test-support/from-afar.ts';
import { connectAmqp, everywhere, passwordOf, setUser, startGuarded, topicAcl } from './test-support/guarded-broker.ts';

const viaRelay = fromAfar(t);
const afar = async ({ amqp, native, http }: Endpoints) => ({
  amqp: await viaRelay(amqp),
  native: await viaRelay(native),
  http: await viaRelay(http),
});

/** The ways by which the user gets into the virtual host `/`, or onto the native port. */
async function waysIn(t: Test, urls: Pick<Endpoints, 'amqp' | 'native' | 'http'>, user = 'guest'): Promise<string> {
  const password = user === 'guest' ? user : passwordOf(user);
  const native = async (login: object): Promise<boolean> =>
    (await (await RawClient.open(t, urls.native)).ask({ ...CONNECT, ...login })).type === 'connected';
  const attempts = {
    amqp: connectAmqp(t, urls.amqp, user, password).then(Boolean, () => false),
    http: new ManagementClient(urls.http, user, password).get('/queues/%2F').then(Boolean, () => false),
    native: native({ authMethodName: 'basic', authData: Buffer.from(`${user}:${password}`) }),
    anonymous: native({}),
  };
  const outcomes = await Promise.all(Object.values(attempts));
  return Object.keys(attempts)
    .filter((_, index) => outcomes[index])
    .join(' ');
}

const EVERY_WAY = 'amqp http native anonymous';
const RULES: [BrokerOptions, local: string, remote: string][] = [
  [{ requireLogin: false }, EVERY_WAY, ''],
  [{ requireLogin: true }, '', ''],
  [{ requireLogin: false, allowAnonymous: true }, EVERY_WAY, EVERY_WAY],
];
for (const [options, local, remote] of RULES) {
  t.test(`guest and anonymous clients with ${JSON.stringify(options)}`, async (t) => {
    const { endpoints } = await startGuarded(t, options);
    t.equal(await waysIn(t, endpoints), local);
    t.equal(await waysIn(t, await afar(endpoints)), remote);
    t.match(await waysIn(t, await afar(endpoints), 'admin'), /^amqp http native/);
  });
}

t.test('the log says why guest is refused', async (t) => {
  for (const [requireLogin, cause] of [
    [false, 'guest may log in from loopback only'],
    [true, '--require-login shuts out guest'],
  ] as const) {
    const { endpoints, log } = await startGuarded(t, { requireLogin });
    await waysIn(t, await afar(endpoints));
    t.equal(log.filter((line) => line.includes(cause)).length, 3, 'on the AMQP, HTTP and native ports');
  }
});

t.test("guest's token works from loopback only", async (t) => {
  const { endpoints, view } = await startGuarded(t, { requireLogin: false });
  const login = { authMethodName: 'token', authData: Buffer.from((await view.tokens.issue({ user: 'guest' })).secret) };
  const answerAt = async (url: string) => (await (await RawClient.open(t, url)).ask({ ...CONNECT, ...login })).type;
  t.strictSame(
    [await answerAt(endpoints.native), await answerAt(await viaRelay(endpoints.native))],
    ['connected', 'error'],
  );
});

t.test("through another broker, a client keeps its origin, and the owner's rules hold", async (t) => {
  // With one bundle, the first broker keeps the virtual host.
  const cluster = await InProcessCluster.start(1, { bundles: 1 });
  t.teardown(() => cluster.stop());
  const [owner, strict, lax] = [cluster.members[0], await cluster.add(), await cluster.add({ allowAnonymous: true })];
  await cluster.settled();
  t.equal(cluster.ownerOf('amqp:/'), owner);
  t.equal(await waysIn(t, strict.endpoints), EVERY_WAY);
  t.equal(await waysIn(t, await afar(strict.endpoints)), '');
  t.equal(await waysIn(t, await afar(lax.endpoints)), 'native anonymous');

  await setUser(owner.view, 'ann', { tags: ['management'], ...everywhere('.*') });
  await owner.view.acls.add({ ...topicAcl('deny', 'ann', 'read', 'secret'), host: REMOTE_HOST });
  await new ManagementClient(owner.endpoints.http).put('/queues/%2F/q', { arguments: { 'x-topic': 'secret' } });
  const read = async ({ amqp, http }: Pick<Endpoints, 'amqp' | 'http'>): Promise<unknown[]> => [
    (await refusal(await connectAmqp(t, amqp, 'ann'), (channel) => channel.get('q'))).split(' ')[0],
    (await new ManagementClient(http, 'ann', passwordOf('ann')).request('DELETE', '/queues/%2F/q/contents')).status,
  ];
  for (const { endpoints } of [owner, strict]) {
    t.strictSame(await read(endpoints), ['accepted', 204]);
    t.strictSame(await read(await afar(endpoints)), ['403', 401]);
  }
});
