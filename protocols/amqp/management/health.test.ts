import t from 'tap';
import { ManagementClient } from '../../../compat-tests/amqp/test-support/management-client.ts';
import { startBroker } from '../../../src/index.ts';
import { nodeDisk } from '../../../storage/disk/node-disk.ts';

const CHECKS = [
  '/healthz',
  '/readyz',
  '/api/aliveness-test/%2F',
  ...['virtual-hosts', 'is-in-service', 'ready-to-serve-clients', 'metadata-store/initialized'].map(
    (name) => `/api/health/checks/${name}`,
  ),
];

t.test('after a failed sync, publishing fails and every check of the store says so', async (t) => {
  const dataDir = t.testdir();
  const { open } = nodeDisk;
  let isBroken = false;
  t.capture(nodeDisk, 'open', async (path, mode) => {
    const file = await open(path, mode);
    const sync = file.sync.bind(file);
    file.sync = () => (isBroken && path.startsWith(dataDir) ? Promise.reject(new Error('EIO')) : sync());
    return file;
  });
  const broker = await startBroker({ dataDir, logLevel: 'silent' });
  const api = new ManagementClient(broker.endpoints.http);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const statuses = () => Promise.all(CHECKS.map(async (path) => (await fetch(api.url + path, { headers })).status));
  const message = { routing_key: 'q', properties: { delivery_mode: 2 }, payload: 'a', payload_encoding: 'string' };
  const publish = async () => (await api.request('POST', '/exchanges/%2F/amq.default/publish', message)).status;
  try {
    await api.put('/queues/%2F/q', { durable: true });
    t.equal(await publish(), 200);
    t.same(
      await statuses(),
      CHECKS.map(() => 200),
    );
    isBroken = true;
    t.equal(await publish(), 500);
    isBroken = false;
    t.same(
      await statuses(),
      CHECKS.map(() => 503),
      'although the disk works again',
    );
    t.hasStrict(await api.get('/queues'), [{ name: 'q', messages: 1 }], 'what is stored can still be looked at');
  } finally {
    // A store that has failed may say so again as it closes.
    await broker.stop().catch(() => {});
  }
});
