import t from 'tap';
import type { Member } from '../../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../../storage/errors.ts';
import { api, connectTo, depthOf, send, startCluster, take } from '../test-support/cluster-rig.ts';
import { until } from '../test-support/harness.ts';

const error = new StorageError('WRITE_FAILED', 'on purpose');

/** Fails one append for each entry, which says whether it is stored all the same. Undefined lets one pass. */
function failAppends({ stores }: Member, ...outcomes: (boolean | undefined)[]): () => boolean {
  stores.appendFault = () => {
    const isStored = outcomes.shift();
    return isStored === undefined ? undefined : { error, isStored };
  };
  return () => outcomes.length === 0;
}

t.test('a message that was nacked and stored all the same is counted', async (t) => {
  const { owner } = await startCluster(t, 1);
  const client = await connectTo(owner);
  const sizes = async () => (await api(owner, 'GET', '/queues/%2F/q')).json();
  await client.channel.assertQueue('q');
  await send(client, 'q', 'a');
  failAppends(owner, true, false);
  t.strictSame([await send(client, 'q', 'bb'), await send(client, 'q', 'cccc')], [false, false]);
  t.match(await sizes(), { messages: 2, message_bytes: 3 });
  t.ok(await send(client, 'q', 'dddddddd'));
  t.match(await sizes(), { messages: 3, message_bytes: 11 });
  t.strictSame(await take(client, 'q'), ['a', 'bb', 'dddddddd']);
});

t.test('a commit whose acknowledgements fail is not confirmed, and they are stored later', async (t) => {
  const { owner, other } = await startCluster(t);
  const client = await connectTo(other);
  await client.channel.assertQueue('q');
  await Promise.all(['a', 'b'].map((body) => send(client, 'q', body)));
  const channel = await client.connection.createChannel();
  const rpc = (method: number) => channel.rpc(90 * 65536 + method, {}, 90 * 65536 + method + 1);
  await rpc(10);
  const message = await channel.get('q');
  owner.stores.appendFault = () => ({ error, isStored: false });
  channel.ack(message);
  await t.rejects(rpc(20));
  t.match(await client.closed, { code: 541 });
  owner.stores.appendFault = undefined;
  await owner.stop();
  t.strictSame(await take(await connectTo(other), 'q'), ['b']);
});

t.test('the note by which a next owner would expire messages is written again if it fails', async (t) => {
  const { owner } = await startCluster(t, 1);
  const [client, reader] = [await connectTo(owner), await connectTo(owner)];
  await client.channel.assertQueue('q');
  await send(client, 'q', "has the cursor's first writes made");
  await take(reader, 'q');
  await reader.connection.close();
  // The message, its note, and the note again.
  const isNotedAgain = failAppends(owner, undefined, false, undefined);
  t.ok(await send(client, 'q', 'expires', { expiration: 3_600_000 }));
  await t.resolves(until(isNotedAgain));
});

t.test('what was confirmed comes through delays, expiry and a crash while appends fail at random', async (t) => {
  const { owner, other } = await startCluster(t);
  const client = await connectTo(other);
  const { channel } = client;
  await channel.assertQueue('out');
  await channel.assertQueue('in', {
    messageTtl: 1,
    deadLetterExchange: '',
    deadLetterRoutingKey: 'out',
    maxPriority: 2,
  });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('out', 'later', '');
  let state = 7;
  const random = (): number => {
    state = (state * 48271) % 0x7fffffff;
    return state % 8;
  };
  owner.stores.appendFault = () => (random() < 2 ? { error, isStored: random() < 4 } : undefined);
  const confirmed: string[] = [];
  for (let index = 0; index < 150; index++) {
    const [exchange, key] = [
      ['', 'out'],
      ['', 'in'],
      ['later', ''],
    ][index % 3];
    const options = { persistent: true, priority: index % 2, headers: { 'x-delay': 700 } };
    const failure = await new Promise((resolve) =>
      channel.publish(exchange, key, Buffer.from(`${index}`), options, resolve),
    );
    if (!failure) confirmed.push(`${index}`);
  }
  t.ok(confirmed.length > 50 && confirmed.length < 150, `${confirmed.length} were confirmed`);
  await owner.crash();
  const survivor = await connectTo(other);
  const missing = new Set(confirmed);
  await until(async () => {
    for (const body of await take(survivor, 'out')) missing.delete(body);
    return missing.size === 0;
  });
  t.equal(await depthOf(survivor, 'in'), 0);
});

const LOSSES = {
  'its ledger is fenced': () => new StorageError('FENCED', 'on purpose'),
  'its session has lapsed': ({ stores }: Member) => {
    stores.metadata.session.isLive = false;
    return error;
  },
};

for (const [cause, lose] of Object.entries(LOSSES)) {
  t.test(`a consumer is closed with 320 if the owner finds in a write that ${cause}`, async (t) => {
    const { owner } = await startCluster(t, 1);
    const client = await connectTo(owner);
    await client.channel.assertQueue('q');
    await send(client, 'q', 'a');
    // A first delivery waits for its cursor to be written.
    owner.stores.appendFault = () => ({ error: lose(owner), isStored: false });
    client.channel.consume('q', () => {}).catch(() => {});
    t.match(await client.closed, { code: 320 });
  });
}
