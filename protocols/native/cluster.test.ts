import t from 'tap';
import { partitionKey } from '../../broker/ownership.ts';
import { outcomeOf, RawClient } from '../../compat-tests/native/test-support/raw-client.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { Client, codecs } from '../../src/client/index.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { deferred } from '../../storage/deferred.ts';
import { StorageError } from '../../storage/errors.ts';

const codec = codecs.text;
const DEDUPLICATED = { metadata: [{ key: 'deduplication', value: 'true' }] };
const numbers = (count, from = 0) => Array.from({ length: count }, (_, index) => String(from + index));

async function startCluster(t, brokerCount) {
  const cluster = await InProcessCluster.start(brokerCount, { bundles: 6 });
  const clients = [];
  t.teardown(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await cluster.stop();
  });
  return {
    cluster,
    clientOf(...members) {
      clients.push(new Client(`pulsar://${members.map(({ endpoints }) => new URL(endpoints.native).host).join()}`));
      return clients.at(-1);
    },
    async create(name, partitionCount = 1) {
      const topic = await cluster.members[0].view.topics.create({ name, partitionCount });
      const key = partitionKey(topic.id, 0);
      return {
        topic,
        key,
        owner: cluster.ownerOf(key),
        other: cluster.members.find((m) => m !== cluster.ownerOf(key)),
      };
    },
  };
}

async function readAll(client, topic) {
  const reader = await client.createReader({ topic, codec });
  const values = [];
  while (await reader.hasNext()) values.push((await reader.receive()).value);
  await reader.close();
  return values;
}

t.test('with three brokers', async (t) => {
  const { cluster, clientOf, create } = await startCluster(t, 3);
  const connectToAll = (t) => Promise.all(cluster.members.map((m) => RawClient.connect(t, m.endpoints.native)));

  await t.test('each names the owner, and only the owner serves', async (t) => {
    const { owner, other } = await create('placed');
    for (const raw of await connectToAll(t)) {
      const answer = await raw.ask({ type: 'lookup', topic: 'placed', requestId: 1n });
      t.equal(answer.brokerServiceUrl, owner.endpoints.native);
    }
    const raw = await RawClient.connect(t, other.endpoints.native);
    t.match(outcomeOf(await raw.produce('placed')), /^ServiceNotReady/);
  });

  await t.test('a topic that clients of all of them name at once is created once', async (t) => {
    const send = async (member, index) =>
      (await clientOf(member).createProducer({ topic: 'raced', codec })).send(String(index));
    await Promise.all(cluster.members.map(send));
    t.same((await readAll(clientOf(cluster.members[0]), 'raced')).sort(), numbers(3));
  });

  await t.test('schemas registered through all of them at once get one version each', async (t) => {
    const { topic } = await create('typed', 6);
    const raws = await connectToAll(t);
    const register = async (raw, text) => {
      const schema = { name: 'typed', kind: 2, data: Buffer.from(text) };
      const { schemaVersion } = await raw.ask({ type: 'getOrCreateSchema', topic: 'typed', requestId: 1n, schema });
      return schemaVersion;
    };
    const same = await Promise.all(raws.map((raw) => register(raw, 'same')));
    t.same(
      same.map((version) => version.readBigInt64BE()),
      [0n, 0n, 0n],
    );
    const versions = await Promise.all(raws.map((raw, index) => register(raw, String(index))));
    t.same(versions.map((version) => version.readBigInt64BE()).sort(), [1n, 2n, 3n]);
    for (const [index, schemaVersion] of versions.entries()) {
      const { schema } = await raws[(index + 1) % 3].ask({
        type: 'getSchema',
        topic: 'typed',
        requestId: 2n,
        schemaVersion,
      });
      t.equal(schema.data.toString(), String(index));
    }
    await cluster.members[0].view.topics.delete(topic);
    const stored = () => cluster.stores.metadata.list(`native/schemas/${topic.id}`);
    await eventually(async () => (await stored()).length === 0, 'the schemas to go');
  });

  await t.test("a dead-letter producer's subscription is made on each partition's owner", async (t) => {
    const { topic } = await create('dead', 6);
    for (let partition = 0; partition < 6; partition++) {
      const { endpoints } = cluster.ownerOf(partitionKey(topic.id, partition));
      const raw = await RawClient.connect(t, endpoints.native);
      await raw.produce(`dead-partition-${partition}`, { initialSubscriptionName: 'later' });
      raw.send(0, String(partition));
      await raw.next();
    }
    const consumer = await clientOf(cluster.members[0]).subscribe({ topic: 'dead', subscription: 'later', codec });
    const values = [];
    while (values.length < 6) values.push((await consumer.receive()).value);
    t.same(values.sort(), numbers(6));
  });

  for (const isStored of [true, false]) {
    await t.test(`a failed append that was ${isStored ? '' : 'not '}stored is there once, in order`, async (t) => {
      const topic = `failed-${isStored}`;
      const { owner, other } = await create(topic);
      const client = clientOf(other);
      const producer = await client.createProducer({ topic, codec, maxBatchMessages: 1 });
      await producer.send('0');
      let appendCount = 0;
      const error = new StorageError('WRITE_FAILED', 'the bookies did not answer');
      owner.stores.appendFault = () => (++appendCount === 3 ? { error, isStored } : undefined);
      await Promise.all(numbers(9, 1).map((value) => producer.send(value)));
      t.ok(appendCount > 3);
      t.same(await readAll(client, topic), numbers(10));
    });
  }

  await t.test('sends that wait behind one for which no ledger could be made are not stored ahead of it', async (t) => {
    const { owner, other } = await create('overtaken');
    const client = clientOf(other);
    const producer = await client.createProducer({ topic: 'overtaken', codec, maxBatchMessages: 1 });
    const { ledgers } = owner.stores;
    const { create: createLedger } = ledgers;
    ledgers.create = async () => {
      ledgers.create = createLedger;
      throw new StorageError('UNAVAILABLE', 'there are too few bookies');
    };
    await Promise.all(numbers(10).map((value) => producer.send(value)));
    t.equal(ledgers.create, createLedger);
    t.same(await readAll(client, 'overtaken'), numbers(10));
  });

  await t.test('nor is one that waits for a new ledger while an earlier one fails', async (t) => {
    const { topic, owner, other } = await create('rolled');
    const client = clientOf(other);
    const producer = await client.createProducer({ topic: 'rolled', codec, maxBatchMessages: 1 });
    await producer.send('0');
    const log = await owner.view.topics.log(topic, 0);
    const fault = { error: new StorageError('WRITE_FAILED', 'the bookies did not answer'), isStored: false };
    const faults = [fault];
    owner.stores.appendFault = () => faults.shift();
    // Retention closes the ledger between the two.
    log.append = (...args) => {
      delete log.append;
      const append = log.append(...args);
      log.roll().catch(() => {});
      return append;
    };
    await Promise.all([producer.send('1'), producer.send('2')]);
    t.same([faults, await readAll(client, 'rolled')], [[], numbers(3)]);
  });
});

t.test('a bundle that leaves closes its clients, and is served afresh when it returns', async (t) => {
  const { cluster, create } = await startCluster(t, 1);
  const [first] = cluster.members;
  const { topic } = await create('moving', 48);
  const subscribe = { type: 'subscribe', subscription: 's', subscriptionType: 0, consumerId: 1n, requestId: 2n };
  const raws = [];
  for (let partition = 0; partition < 48; partition++) {
    const raw = await RawClient.connect(t, first.endpoints.native);
    await raw.produce(`moving-partition-${partition}`, DEDUPLICATED);
    await raw.ask({ ...subscribe, topic: `moving-partition-${partition}` });
    raw.send(1, 'one');
    const { messageId } = await raw.next();
    raw.write({ type: 'ack', consumerId: 1n, ackType: 0, messageIds: [messageId] });
    await raw.ask({ type: 'ping' });
    raws.push(raw);
  }
  const second = await cluster.add();
  await cluster.settled();
  const partition = raws.findIndex((_, index) => cluster.ownerOf(partitionKey(topic.id, index)) === second);
  const [raw, name] = [raws[partition], `moving-partition-${partition}`];
  t.same([(await raw.next()).type, (await raw.next()).type].sort(), ['closeConsumer', 'closeProducer']);

  const moved = await RawClient.connect(t, second.endpoints.native);
  t.equal((await moved.produce(name, DEDUPLICATED)).lastSequenceId, 1n);
  moved.send(2, 'two');
  const { messageId } = await moved.next();
  await second.stop();

  t.equal((await raw.produce(name, DEDUPLICATED)).lastSequenceId, 2n);
  await raw.ask({ ...subscribe, topic: name });
  t.match(await raw.ask({ type: 'flow', consumerId: 1n, permits: 10 }), { messageId: { entryId: messageId.entryId } });
});

for (const ending of ['stop', 'crash']) {
  t.test(`a client goes on through the ${ending} of each broker that it was given`, async (t) => {
    const { cluster, clientOf, create } = await startCluster(t, 3);
    await create('steady', 12);
    const doomed = cluster.members.slice(0, 2);
    const client = clientOf(...doomed);
    const consumer = await client.subscribe({ topic: 'steady', subscription: 's', codec });
    const producer = await client.createProducer({ topic: 'steady', codec });
    const sends = [];
    const sendMore = () => {
      for (const value of numbers(24, sends.length)) sends.push(producer.send(value, { key: String(value % 24) }));
    };
    const survivor = cluster.members[2];
    for (const member of doomed) {
      const timer = setInterval(sendMore, 5);
      sendMore();
      await sends.at(-1);
      await member[ending]();
      clearInterval(timer);
    }
    await Promise.all(sends);

    const values = await readAll(clientOf(...doomed, survivor), 'steady');
    const byKey = (list) => list.toSorted((a, b) => (a % 24) - (b % 24));
    t.same(byKey(values), byKey(numbers(sends.length)));
    const received = new Set();
    while (received.size < sends.length) received.add((await consumer.receive({ timeoutMs: 20_000 })).value);
  });
}

t.test('a lookup waits for a bundle to find its next owner', async (t) => {
  const { cluster, create } = await startCluster(t, 2);
  const { owner, other, key } = await create('orphan');
  const raw = await RawClient.connect(t, other.endpoints.native);
  const { metadata } = other.stores;
  const { commit } = metadata;
  const mayClaim = deferred();
  metadata.commit = (writes) => mayClaim.promise.then(() => commit(writes));
  await owner.crash();
  const { ownership } = other.view;
  await eventually(() => ownership.ownerOf(ownership.bundleOf(key)).id === -1, 'the bundle to have no owner');
  raw.write({ type: 'lookup', topic: 'orphan', requestId: 1n });
  t.equal((await raw.ask({ type: 'ping' })).type, 'pong');
  mayClaim.resolve();
  t.equal((await raw.next()).brokerServiceUrl, cluster.members[0].endpoints.native);
});
