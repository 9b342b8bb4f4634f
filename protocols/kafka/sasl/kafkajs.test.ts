import kafkajs from 'kafkajs';
import t from 'tap';
import { newPassword } from '../../../broker/users/passwords.ts';
import { startKafkaBroker } from '../test-support/kafka-broker.ts';

const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'] as const;

async function brokerFor(t, options) {
  const broker = await startKafkaBroker(options);
  t.teardown(() => broker.stop());
  /** What becomes of a client that connects and lists topics. */
  const attempt = async (sasl?) => {
    const config = { brokers: [broker.endpoint], logLevel: kafkajs.logLevel.NOTHING, retry: { retries: 0 } };
    const admin = new kafkajs.Kafka({ ...config, connectionTimeout: 10_000, sasl }).admin();
    try {
      await admin.connect();
      await admin.listTopics();
      return 'served';
    } catch (error) {
      return error.message;
    } finally {
      await admin.disconnect();
    }
  };
  return { users: broker.view.users, attempt };
}

t.test('kafkajs logs in with each mechanism, with the right password only', async (t) => {
  const { users, attempt } = await brokerFor(t, { requireLogin: true });
  const [username, password] = ['änn,a=b', 'pässword'];
  await users.put({ name: username, tags: [], password: await newPassword(password) });
  for (const mechanism of MECHANISMS) {
    t.equal(await attempt({ mechanism, username, password }), 'served', mechanism);
    t.match(await attempt({ mechanism, username, password: 'wrong' }), /invalid username or password/);
  }
  t.match(await attempt(), /Closed connection|ECONNRESET/);
});

t.test('by default, anonymous clients and guest share the port', async (t) => {
  const { attempt } = await brokerFor(t, {});
  t.equal(await attempt(), 'served');
  for (const mechanism of MECHANISMS) {
    t.equal(await attempt({ mechanism, username: 'guest', password: 'guest' }), 'served', mechanism);
    t.match(await attempt({ mechanism, username: 'guest', password: 'wrong' }), /invalid username or password/);
  }
});
