import t from 'tap';
import { startBroker } from '../index.ts';

const broker = await startBroker({ logLevel: 'silent' });
t.teardown(() => broker.stop());
const get = (path: string, options?: RequestInit) => fetch(`${broker.endpoints.http}${path}`, options);

t.test('the page and what it names are served without a login, under a policy that allows only them', async (t) => {
  const page = await get('/');
  t.match(page.headers.get('content-security-policy'), /^default-src 'none'; script-src 'self'; style-src 'self';/);
  const named = [...(await page.text()).matchAll(/(?:href|src)="([^"]+)"/g)].map(([, path]) => path);
  t.same(named, ['console/icon.svg', 'console/app.css', 'console/app.js']);
  for (const path of named) t.ok((await (await get(`/${path}`)).text()).length > 100, path);
  t.match(await (await get('/console/licenses.txt')).text(), /preact \d.*MIT License.*uplot \d.*MIT License/s);
});

t.test('a file is compressed for those who ask, and not sent again while it is the same', async (t) => {
  const zipped = await get('/console/app.js');
  const plain = await get('/console/app.js', { headers: { 'accept-encoding': 'gzip;q=0' } });
  t.same(
    [zipped, plain].map(({ headers }) => headers.get('content-encoding')),
    ['gzip', null],
  );
  t.equal(await zipped.text(), await plain.text());
  t.equal(
    (await get('/console/app.js', { headers: { 'if-none-match': String(plain.headers.get('etag')) } })).status,
    304,
  );
});

t.test('nothing else is served', async (t) => {
  for (const path of ['/console/main.tsx', '/console/..%2Fpackage.json']) t.equal((await get(path)).status, 404, path);
  t.equal((await get('/', { method: 'POST' })).status, 405);
});
