import t from 'tap';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { startGuarded } from './test-support/guarded-broker.ts';

const names = { advertisedHost: 'localhost', httpAllowedHosts: ['MQ.example.com'] };
const broker = await startGuarded(t, { requireLogin: false, allowAnonymous: true, ...names });
const [guest, admin] = [new ManagementClient(broker.endpoints.http), broker.api()];
const declare = async (client: ManagementClient, headers: Record<string, string>): Promise<number> =>
  (await client.request('PUT', '/exchanges/%2F/amq.direct', { durable: true }, headers)).status;

t.test("another site's page is refused, even with the credentials that a browser has kept", async (t) => {
  const pages = [
    { origin: 'https://site.example' },
    { origin: 'null' },
    { origin: 'http://localhost:1' },
    { referer: 'https://site.example/page' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ];
  for (const headers of pages) t.equal(await declare(admin, headers), 403, JSON.stringify(headers));
  const preflight = await admin.request('OPTIONS', '/users/u', undefined, pages[0]);
  t.strictSame([preflight.status, preflight.headers['access-control-allow-origin']], [403, undefined]);
});

t.test(
  'a page whose own name was pointed at the broker is refused, unless the operator has listed that name',
  async (t) => {
    const pageAt = (host: string) => ({ host, origin: `http://${host}` });
    for (const host of ['site.example:15672', 'localhost.site.example', '127.0.0.1.site.example', 'a b']) {
      t.equal(await declare(admin, pageAt(host)), 403, host);
      const headers = { host, 'user-agent': 'Mozilla/5.0 (X11; Linux x86_64)' };
      t.equal((await guest.request('GET', '/definitions', undefined, headers)).status, 401, host);
    }
    for (const host of ['mq.example.com:15672', 'localhost', '[::1]:15672'])
      t.equal(await declare(guest, pageAt(host)), 204);
    t.equal(await declare(admin, { host: 'site.example' }), 204, 'a program that has a password');
  },
);

t.test('a program may be guest under an unlisted name, but only with --allow-anonymous', async (t) => {
  const host = 'headrace.default.svc:15672';
  t.equal(await declare(guest, { host }), 204);
  t.equal(await declare(guest, { host, origin: `http://${host}` }), 403);
  t.equal(await declare(admin, { host, 'user-agent': 'Mozilla/5.0 PowerShell/7.4' }), 204);
  const { endpoints } = await startGuarded(t, { requireLogin: false });
  t.equal(await declare(new ManagementClient(endpoints.http), { host }), 401);
});

t.test('a client behind a proxy is not local', async (t) => {
  const { endpoints, api } = await startGuarded(t, { requireLogin: false });
  const local = new ManagementClient(endpoints.http);
  t.equal(await declare(local, {}), 204);
  for (const name of ['forwarded', 'x-forwarded-for', 'x-real-ip']) {
    t.strictSame(
      [await declare(local, { [name]: '127.0.0.1' }), await declare(api(), { [name]: '127.0.0.1' })],
      [401, 204],
    );
  }
});

t.test('headers are bounded before the login', async (t) => {
  t.equal(await declare(guest, { padding: 'x'.repeat(17 * 1024) }), 431);
});
