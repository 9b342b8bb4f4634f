import { pbkdf2Sync } from 'node:crypto';
import t from 'tap';
import { newPassword } from '../../../broker/users/passwords.ts';
import { CreateAcls } from '../acls/create-acls.ts';
import { ErrorCode } from '../error-codes.ts';
import { KafkaCluster } from '../test-support/kafka-cluster.ts';
import { acl, handshake, logInPlain, scramClient, securedKafka, sendToken } from '../test-support/logins.ts';
import { AlterUserScramCredentials } from './alter-user-scram-credentials.ts';
import { DescribeUserScramCredentials } from './describe-user-scram-credentials.ts';

const [SHA256, SHA512] = [1, 2];
const kafka = await securedKafka(t);
const { users, acls } = kafka.view;

function upsertion(name, password, mechanism = SHA256, more = {}) {
  const [salt, iterations] = [Buffer.from('pepper'), 4097];
  const saltedPassword = pbkdf2Sync(password, salt, iterations, 32 * mechanism, `sha${256 * mechanism}`);
  return { name, mechanism, iterations, salt, saltedPassword, ...more };
}

async function alter(request, session = kafka.root) {
  return (await session.send(AlterUserScramCredentials, 0, request)).results.map(({ errorCode }) => errorCode);
}

const set = (...fields) => alter({ upsertions: [upsertion(...fields)] });
const describe = async (...names) =>
  (await kafka.root.send(DescribeUserScramCredentials, 0, { users: names.map((name) => ({ name })) })).results;

/** The mechanisms that let the user in. */
async function waysIn(name, password, connect = kafka.connect) {
  const [session, scram] = [await connect(), scramClient(name, password)];
  await handshake(session, 'SCRAM-SHA-256');
  const salted = await sendToken(session, scram.final((await sendToken(session, scram.first)).reply));
  const plain = await logInPlain(await connect(), name, password);
  return [plain.errorCode === 0 ? 'plain' : [], salted.errorCode === 0 ? 'scram' : []].flat().join();
}

t.test('a credential makes a user with no rights, and each mechanism keeps its own', async (t) => {
  t.strictSame(await set('ann', 'first-secret'), [0]);
  t.equal(await waysIn('ann', 'first-secret'), 'plain,scram');
  t.strictSame(users.get('ann').tags, []);
  await set('ann', 'second-secret', SHA512);
  t.strictSame([await waysIn('ann', 'first-secret'), await waysIn('ann', 'second-secret')], ['scram', 'plain']);
  const credentialInfos = [SHA256, SHA512].map((mechanism) => ({ mechanism, iterations: 4097 }));
  t.strictSame(await describe(), [{ user: 'ann', errorCode: 0, errorMessage: null, credentialInfos }]);
  t.has(await describe('root', 'ann', 'ann'), [
    { errorCode: ErrorCode.ResourceNotFound },
    { errorCode: ErrorCode.DuplicateResource },
  ]);
  const { saltedPassword } = upsertion('ann', 'first-secret');
  const secrets = [
    '-secret',
    saltedPassword.toString('base64'),
    [...saltedPassword].join(),
    users.get('ann').password.scram[0].storedKey,
  ];
  for (const secret of secrets) t.notOk(JSON.stringify(kafka.lines).includes(secret), 'no secret is logged');
});

t.test('a password that was set elsewhere is wholly replaced, or wholly deleted', async (t) => {
  for (const name of ['bob', 'cy']) await users.put({ name, tags: ['monitoring'], password: await newPassword('old') });
  await set('bob', 'new', SHA512);
  t.strictSame([await waysIn('bob', 'old'), await waysIn('bob', 'new')], ['', 'plain']);
  t.strictSame(users.get('bob').tags, ['monitoring']);
  const remove = (mechanism) => alter({ deletions: [{ name: 'cy', mechanism }] });
  t.strictSame([await remove(SHA256), await remove(SHA256)], [[0], [ErrorCode.ResourceNotFound]]);
  t.equal(await waysIn('cy', 'old'), 'plain');
  await remove(SHA512);
  t.equal(await waysIn('cy', 'old'), '');
});

t.test('what Kafka refuses is refused, and makes no user', async (t) => {
  const empty = Buffer.alloc(0);
  for (const flaw of [
    { iterations: 4095 },
    { iterations: 16_385 },
    { name: '' },
    { salt: empty },
    { saltedPassword: empty },
  ]) {
    t.strictSame(await set('dee', 'p', SHA256, flaw), [ErrorCode.UnacceptableCredential]);
  }
  t.strictSame(await set('dee', 'p', SHA256, { mechanism: 0 }), [ErrorCode.UnsupportedSaslMechanism]);
  t.strictSame(await alter({ upsertions: [upsertion('dee', 'p'), upsertion('dee', 'p', SHA512)] }), [
    ErrorCode.DuplicateResource,
  ]);
  t.strictSame(await alter({ deletions: [{ name: 'dee', mechanism: SHA256 }] }), [ErrorCode.ResourceNotFound]);
  t.equal(users.get('dee'), undefined);
});

t.test('the right to alter the cluster does not reach users with rights beyond Kafka', async (t) => {
  await acls.add(acl('operator', 'alter', 'cluster'));
  await kafka.as('shop');
  await users.putPermission({ user: 'shop', virtualHost: 'shop', configure: '', write: '', read: '.*' });
  const upsertions = ['root', 'guest', 'shop', 'app'].map((name) => upsertion(name, 'mine'));
  t.strictSame(await alter({ upsertions }, await kafka.as('operator')), [31, 31, 31, 0]);
  t.equal(await waysIn('root', 'mine'), '');
});

t.test("in a cluster, credentials, rules, deletions and an unknown user's salt hold on every broker", async (t) => {
  const cluster = await KafkaCluster.start(t, 2);
  const [here, there] = cluster.live;
  const [admin, topic] = [await cluster.connect(here), await cluster.topicOn(there)];
  await alter({ upsertions: [upsertion('ann', 'p')] }, admin);
  t.equal(await waysIn('ann', 'p', () => cluster.connect(there)), 'plain,scram');
  const ann = await cluster.connect(there);
  await logInPlain(ann, 'ann', 'p');
  t.has(await ann.fetch(topic), { errorCode: ErrorCode.TopicAuthorizationFailed });
  const creation = {
    resourceType: 2,
    resourceName: topic.name,
    principal: 'User:ann',
    host: '127.0.0.1',
    operation: 3,
    permissionType: 3,
  };
  await admin.send(CreateAcls, 3, { creations: [creation] });
  t.has(await ann.fetch(topic), { errorCode: 0 });
  const decoys = await Promise.all(cluster.live.map(({ view }) => view.users.scramCredential('nobody', 'sha256')));
  t.equal(decoys[0].salt, decoys[1].salt);
  await here.view.users.delete('ann');
  await ann.client.closed;
});
