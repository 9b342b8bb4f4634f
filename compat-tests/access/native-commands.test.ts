import t, { type Test } from 'tap';
import { COMMANDS, type Command, type CommandType } from '../../protocols/native/wire/commands.ts';
import { CONNECT, contentOf, outcomeOf, RawClient } from '../native/test-support/raw-client.ts';
import { passwordOf, startGuarded, topicAcl } from './test-support/guarded-broker.ts';

/** What a user with no rights gets. `nothing` and `success` are for commands on a producer or consumer that it cannot have. */
const ROWS: Record<CommandType, string> = {
  producer: 'AuthorizationError',
  subscribe: 'AuthorizationError',
  partitionedMetadata: 'AuthorizationError',
  lookup: 'AuthorizationError',
  getTopicsOfNamespace: 'AuthorizationError',
  getSchema: 'AuthorizationError',
  getOrCreateSchema: 'AuthorizationError',

  send: 'hung up',
  ack: 'ConsumerNotFound',
  seek: 'ConsumerNotFound',
  unsubscribe: 'ConsumerNotFound',
  getLastMessageId: 'ConsumerNotFound',
  consumerStats: 'ConsumerNotFound',
  flow: 'nothing',
  redeliver: 'nothing',
  closeProducer: 'success',
  closeConsumer: 'success',
  ping: 'pong',
  pong: 'nothing',

  newTransaction: 'NotAllowedError',
  connectCoordinator: 'NotAllowedError',
  watchTopicList: 'NotAllowedError',

  connect: 'hung up',
  connected: 'hung up',
  success: 'hung up',
  error: 'hung up',
  message: 'hung up',
  sendReceipt: 'hung up',
  sendError: 'hung up',
  producerSuccess: 'hung up',
  activeConsumerChange: 'hung up',
  partitionedMetadataResponse: 'hung up',
  lookupResponse: 'hung up',
  consumerStatsResponse: 'hung up',
  getLastMessageIdResponse: 'hung up',
  getTopicsOfNamespaceResponse: 'hung up',
  getSchemaResponse: 'hung up',
  getOrCreateSchemaResponse: 'hung up',
  ackResponse: 'hung up',
  newTransactionResponse: 'hung up',
  connectCoordinatorResponse: 'hung up',
};

const ID = { ledgerId: 0, entryId: 0 };
const SCHEMA = { name: 's', data: Buffer.of(), kind: 1 };
/** Every field that some command requires. */
const FIELDS = {
  ...CONNECT,
  ...{ requestId: 1n, producerId: 1n, consumerId: 1n, sequenceId: 0n, messageId: ID, lastMessageId: ID },
  ...{ topic: 'secret', namespace: 'public/default', subscription: 's', subscriptionType: 0, ackType: 0, permits: 9 },
  ...{ serverVersion: '', producerName: 'p', error: 0, message: '', schema: SCHEMA },
};

const broker = await startGuarded(t);
const { view, endpoints } = broker;
await broker.setUser('nobody');
await view.users.deletePermission('nobody', '/');
await view.topics.create({ name: 'secret', partitionCount: 2 });
const TYPES = Object.keys(COMMANDS) as CommandType[];

async function logIn(t: Test, user: string): Promise<RawClient> {
  const client = await RawClient.open(t, endpoints.native);
  await client.ask({ ...CONNECT, authMethodName: 'basic', authData: Buffer.from(`${user}:${passwordOf(user)}`) });
  return client;
}

async function answerTo(client: RawClient, type: CommandType, fields = {}): Promise<string> {
  client.write({ ...FIELDS, type, ...fields } as Command, type === 'send' ? contentOf(0, 'x') : undefined);
  // Its answer comes first only if the command has none.
  if (ROWS[type] === 'nothing') client.write({ type: 'ping' });
  const answer = await client.next().then(outcomeOf, () => 'hung up');
  return ROWS[type] === 'nothing' && answer === 'pong' ? 'nothing' : answer;
}

t.test('every command has one row', async (t) => {
  t.strictSame(Object.keys(ROWS).sort(), TYPES.toSorted());
});

t.test('a client that has not logged in is hung up on, whatever it sends', async (t) => {
  for (const type of TYPES) {
    const client = await RawClient.open(t, endpoints.native);
    const expected = type === 'connect' ? 'AuthenticationError: a login is required' : 'hung up';
    t.equal(await answerTo(client, type), expected, type);
    t.equal((await client.socket.closed()).length, 0);
  }
});

t.test('a user with no rights gets what its row says, even while another has the same ids in use', async (t) => {
  const owner = await logIn(t, 'admin');
  t.equal(await answerTo(owner, 'subscribe'), 'success');
  t.equal(await answerTo(owner, 'producer'), 'producerSuccess');
  for (const type of TYPES) t.equal((await answerTo(await logIn(t, 'nobody'), type)).split(':')[0], ROWS[type], type);
  t.equal(await answerTo(owner, 'send'), 'sendReceipt');
  t.equal(await answerTo(owner, 'consumerStats'), 'consumerStatsResponse');
});

t.test('a refusal neither tells whether the topic exists, nor creates it', async (t) => {
  const client = await logIn(t, 'nobody');
  for (const type of ['producer', 'subscribe', 'partitionedMetadata', 'lookup', 'getSchema'] as const) {
    for (const suffix of ['', '-partition-1']) {
      const absent = await answerTo(client, type, { topic: `absent${suffix}` });
      t.equal(absent.replace('absent', 'secret'), await answerTo(client, type, { topic: `secret${suffix}` }));
    }
  }
  t.equal(view.topics.get('absent'), undefined);
});

t.test('each right allows its own commands only', async (t) => {
  await view.topics.create({ name: 'open', partitionCount: 2 });
  await broker.setUser('reader', { read: '^(open|new)$' });
  await broker.setUser('writer', { write: '^(open|new)$' });
  await broker.setUser('maker', { write: '^new$', configure: '^new$' });
  await broker.setUser('by-suffix', { read: '-partition-0$' });
  await broker.setUser('denied', { read: '.*' });
  await view.acls.add(topicAcl('deny', 'denied', 'read', 'open'));
  await view.acls.add(topicAcl('allow', 'nobody', 'read', 'open'));
  const cases: [user: string, type: CommandType, fields: object, answer: RegExp][] = [
    ['reader', 'subscribe', { topic: 'open-partition-1' }, /^success/],
    ['reader', 'getSchema', {}, /^TopicNotFound: the topic has no such schema/],
    [
      'reader',
      'producer',
      {},
      /^AuthorizationError: the user 'reader' may not produce to persistent:\/\/public\/default\/open$/,
    ],
    ['reader', 'getOrCreateSchema', {}, /^AuthorizationError/],
    ['reader', 'subscribe', { topic: 'new' }, /^AuthorizationError: .* may not create/],
    ['reader', 'partitionedMetadata', { topic: 'new' }, /^AuthorizationError: .* may not create/],
    ['reader', 'subscribe', { topic: 'amqp/other/open' }, /^AuthorizationError/],
    ['writer', 'producer', {}, /^producerSuccess/],
    ['writer', 'subscribe', {}, /^AuthorizationError: .* may not consume from/],
    ['writer', 'producer', { producerName: 'q', initialSubscriptionName: 's' }, /^AuthorizationError: .* consume/],
    ['writer', 'producer', { topic: 'new' }, /^AuthorizationError: .* may not create/],
    ['maker', 'producer', { topic: 'new' }, /^producerSuccess/],
    ['by-suffix', 'subscribe', { topic: 'open-partition-0' }, /^AuthorizationError/],
    ['denied', 'subscribe', {}, /^AuthorizationError/],
    ['nobody', 'subscribe', {}, /^success/],
  ];
  for (const [user, type, fields, answer] of cases) {
    t.match(await answerTo(await logIn(t, user), type, { topic: 'open', ...fields }), answer, `${user} ${type}`);
  }
  const listed = await (await logIn(t, 'maker')).ask({ ...FIELDS, type: 'getTopicsOfNamespace' });
  t.strictSame(listed.topics, ['persistent://public/default/new']);
});
