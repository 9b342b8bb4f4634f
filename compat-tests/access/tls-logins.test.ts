import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { Client } from '../../src/client/index.ts';
import { startBroker } from '../../src/index.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { TestAuthority, writeIdentity } from '../support/certificates.ts';
import { addUser, callApi, writeSecureSetup } from '../support/secure-setup.ts';

// Two brokers, so that lookups, Kafka's metadata and relays lead to a second TLS port.
const setup = writeSecureSetup(t.testdir());
const cluster = await InProcessCluster.start(2, setup.options);
t.teardown(() => cluster.stop());
const { endpoints } = cluster.otherThanOwnerOf('amqp:/');
const { token, ...login } = await addUser(setup, endpoints.http, 'ann', '^ann-');
const wrong = { ...login, password: 'wrong' };
const trusting = { ca: setup.authority.cert };
const certified = { ...trusting, ...setup.authority.client('ann') };
const distrusting = { ca: new TestAuthority('Other').cert };
const DISTRUST = /self-signed certificate in certificate chain|unable to verify/;
const api = (path) => callApi('GET', `${endpoints.http}/api${path}`, setup.admin, undefined, trusting.ca);

let nameCount = 0;
const newName = () => `ann-${++nameCount}`;

t.test('kafkajs', async (t) => {
  const offsetsAfterSending = async (ssl, sasl) => {
    const kafka = new Kafka({
      brokers: [endpoints.kafka],
      ssl,
      sasl,
      logLevel: logLevel.NOTHING,
      connectionTimeout: 30_000,
      retry: { retries: 0 },
    });
    const [admin, topic] = [kafka.admin(), newName()];
    const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
    try {
      await admin.connect();
      await admin.createTopics({ topics: [{ topic, numPartitions: 2 }] });
      await producer.connect();
      await producer.send({ topic, messages: [0, 1].map((partition) => ({ partition, value: 'hello' })) });
      return (await admin.fetchTopicOffsets(topic)).map(({ high }) => high);
    } finally {
      await Promise.all([admin.disconnect(), producer.disconnect()]);
    }
  };
  for (const mechanism of ['plain', 'scram-sha-256', 'scram-sha-512']) {
    t.same(await offsetsAfterSending(trusting, { mechanism, ...login }), ['1', '1'], mechanism);
    await t.rejects(offsetsAfterSending(trusting, { mechanism, ...wrong }), { name: 'KafkaJSSASLAuthenticationError' });
  }
  t.same(await offsetsAfterSending(certified), ['1', '1'], 'a certificate');
  await t.rejects(offsetsAfterSending(distrusting, { mechanism: 'plain', ...login }), { message: DISTRUST });
});

t.test('amqplib, through a relay', async (t) => {
  const { plain, amqplain, external } = amqp.credentials;
  const ways = [
    ['PLAIN', trusting, plain(login.username, login.password)],
    ['AMQPLAIN', trusting, amqplain(login.username, login.password)],
    ['EXTERNAL', certified, external()],
  ];
  for (const [mechanism, tls, credentials] of ways) {
    const connection = await amqp.connect(endpoints.amqp, { ...tls, credentials });
    const [channel, queue, body] = [
      await connection.createConfirmChannel(),
      newName(),
      Buffer.alloc(500_000, mechanism),
    ];
    await channel.assertQueue(queue, { exclusive: true });
    channel.sendToQueue(queue, body);
    await channel.waitForConfirms();
    t.ok(body.equals((await channel.get(queue)).content));
    const seen = (await api('/connections')).find((each) => each.auth_mechanism === mechanism);
    t.match(seen, {
      user: 'ann',
      ssl: true,
      ssl_protocol: 'tlsv1.3',
      peer_port: connection.connection.stream.localPort,
    });
    t.equal(seen.peer_cert_common_name, mechanism === 'EXTERNAL' ? 'ann' : undefined);
    await connection.close();
  }
  await t.rejects(amqp.connect(endpoints.amqp, { ...trusting, credentials: plain('ann', 'wrong') }), /ACCESS.REFUSED/);
  await t.rejects(amqp.connect(endpoints.amqp, distrusting), DISTRUST);
});

t.test('headrace/client', async (t) => {
  const roundTrip = async (options, url = endpoints.native) => {
    await using client = new Client(url, options);
    const topic = newName();
    const consumer = await client.subscribe({ topic, subscription: topic });
    await (await client.createProducer({ topic })).send(Buffer.from('hello'));
    return String((await consumer.receive()).value);
  };
  t.equal(await roundTrip({ tls: trusting, login }), 'hello');
  t.equal(await roundTrip({ tls: trusting, login: { token } }), 'hello');
  t.equal(await roundTrip({ tls: certified, login: 'certificate' }), 'hello');
  await t.rejects(roundTrip({ tls: trusting, login: wrong }), { code: 'AuthenticationError' });
  await t.rejects(roundTrip({ tls: trusting, login: 'certificate' }), { code: 'AuthenticationError' });
  await t.rejects(roundTrip({ tls: distrusting, login }), { code: 'Disconnected', message: DISTRUST });
  await t.rejects(roundTrip({ login }), { code: 'Disconnected', message: DISTRUST });

  const invalid = { code: 'InvalidArgument' };
  await t.rejects(roundTrip({ tls: trusting }, endpoints.native.replace('+ssl', '')), invalid);
  await t.rejects(roundTrip({ tls: { ca: 'ca.crt' } }), invalid);
  await t.rejects(roundTrip({ tls: { cert: certified.cert } }), invalid);
  await t.rejects(roundTrip({ tls: { cert: certified.cert, key: setup.authority.client('bob').key } }), invalid);
});

t.test("headrace/client checks the broker's name", async (t) => {
  const folder = t.testdir();
  const other = writeSecureSetup(folder);
  writeIdentity(folder, 'server', other.authority.server({ hosts: ['elsewhere.example'] }));
  await using broker = await startBroker({ ...other.options, logLevel: 'silent' });
  await using client = new Client(broker.endpoints.native, { tls: { ca: other.authority.cert }, login: other.admin });
  await t.rejects(client.createProducer({ topic: 'a' }), { message: /does not match certificate's altnames/ });
});

t.test('the management API lists every port as TLS', async (t) => {
  t.same([...new Set((await api('/overview')).listeners.map(({ tls }) => tls))], [true]);
});
