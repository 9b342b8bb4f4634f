import amqplib from 'amqplib';
import t from 'tap';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { LOGIN } from './test-support/login.ts';
import { drain, fill, publish } from './test-support/messages.ts';
import { FrameType, frame, PROTOCOL_HEADER } from './test-support/raw-client.ts';
import { refusal } from './test-support/refusals.ts';

const HEARTBEAT = frame(FrameType.Heartbeat, 0, Buffer.alloc(0));
const WRONG_PASSWORD = Buffer.from(`\0${LOGIN.username}\0wrong`);
const amqp = await useAmqp(t);

// RabbitMQ waits three seconds before it drops a client that it will not talk to, so these tests overlap.
t.jobs = 8;

t.test('connection.start offers what clients look for', async (t) => {
  const start = await (await amqp.rawSocket(t)).start();
  t.hasStrict(start, { versionMajor: 0, versionMinor: 9, locales: Buffer.from('en_US') });
  t.strictSame(String(start.mechanisms).split(' ').sort(), ['AMQPLAIN', 'ANONYMOUS', 'PLAIN']);
  const text = /\S/;
  t.match(start.serverProperties, {
    product: /^RabbitMQ$/,
    version: /^4\.2\.\d+/,
    platform: text,
    cluster_name: text,
    copyright: text,
    information: text,
  });
  const capabilities = {
    publisher_confirms: true,
    'basic.nack': true,
    consumer_cancel_notify: true,
    authentication_failure_close: true,
    per_consumer_qos: true,
    exchange_exchange_bindings: true,
    'connection.blocked': true,
    consumer_priorities: true,
    direct_reply_to: true,
  };
  t.hasStrict(start.serverProperties, { capabilities });
});

t.test('connection.tune offers the default limits', async (t) => {
  const client = await amqp.rawSocket(t);
  await client.logIn();
  t.same(await client.expect('ConnectionTune'), { channelMax: 2047, frameMax: 131072, heartbeat: 60 });
});

t.test('an unknown protocol header is answered with one that the broker speaks', async (t) => {
  const answerTo = async (header: string) => {
    const { socket } = await amqp.rawSocket(t);
    socket.write(Buffer.from(header, 'latin1'));
    return (await socket.closed()).toString('latin1');
  };
  t.equal(await answerTo('AMQP\x00\x00\x09\x07'), PROTOCOL_HEADER.toString('latin1'));
  // RabbitMQ speaks AMQP 1.0 as well, and offers that version to what is not AMQP at all.
  t.match(await answerTo('GET / HT'), /^AMQP.{4}$/s);
});

t.test('a protocol header sent a byte at a time is understood', async (t) => {
  const client = await amqp.rawSocket(t);
  await client.socket.trickle(PROTOCOL_HEADER);
  t.equal((await client.readMethod()).name, 'ConnectionStart');
});

t.test('AMQPLAIN and ANONYMOUS log in too', async (t) => {
  const anonymous = { mechanism: 'ANONYMOUS', response: () => Buffer.alloc(0) };
  const amqplain = amqplib.credentials.amqplain(LOGIN.username, LOGIN.password);
  for (const [credentials, userId] of [
    [amqplain, LOGIN.username],
    [anonymous, 'guest'],
  ]) {
    const connection = await amqp.connect(t, {}, { credentials });
    t.equal(await refusal(connection, (channel) => publish(channel, ['', ''], '', { userId })), 'accepted');
  }
});

t.test('a bad login gets 403 if the client can take it', async (t) => {
  const client = await amqp.rawSocket(t);
  await client.logIn({
    response: WRONG_PASSWORD,
    clientProperties: { capabilities: { authentication_failure_close: true } },
  });
  t.match(
    await client.connectionRefusal(),
    /^403 \S+: ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN/,
  );
  await t.rejects(amqp.connect(t, { username: 'nobody', password: 'guest' }), /403 \(ACCESS-REFUSED\)/);
});

t.test('a bad login is dropped in silence otherwise', async (t) => {
  const client = await amqp.rawSocket(t);
  await client.logIn({ response: WRONG_PASSWORD });
  t.equal((await client.socket.closed()).length, 0);
});

const BAD_TUNES = [{ frameMax: 0 }, { frameMax: 131073 }, { frameMax: 4096 }, { channelMax: 0 }, { channelMax: 2048 }];

t.test('a tune-ok outside the offer is dropped in silence', async (t) => {
  const attempts = BAD_TUNES.map(async (tuneOk) => {
    const client = await amqp.rawSocket(t);
    await client.requestOpen({ tuneOk });
    t.equal((await client.socket.closed()).length, 0, JSON.stringify(tuneOk));
  });
  await Promise.all(attempts);
});

t.test('a client that skips the login is dropped', async (t) => {
  const client = await amqp.rawSocket(t);
  await client.start();
  client.send(0, 'ConnectionOpen', { virtualHost: '/' });
  t.equal((await client.socket.closed()).length, 0);
});

t.test('an unknown virtual host gets 530', async (t) => {
  const client = await amqp.rawSocket(t);
  await client.requestOpen({ virtualHost: 'nowhere' });
  t.equal(await client.connectionRefusal(), '530 connection.open: NOT_ALLOWED - vhost nowhere not found');
});

t.test('virtual hosts share no queues, exchanges or messages', async (t) => {
  const vhost = amqp.otherVirtualHost;
  const [here, other] = [await amqp.channel(t), await amqp.connect(t, { vhost })];
  const queue = amqp.name(t, 'queue', vhost);
  const exchange = await amqp.exchange(t, here, 'fanout');
  await here.assertQueue(queue, { exclusive: true });
  await here.bindQueue(queue, 'amq.direct', queue);
  t.equal(
    await refusal(other, (channel) => channel.checkQueue(queue)),
    `404 queue.declare: NOT_FOUND - no queue '${queue}' in vhost '${vhost}'`,
  );
  t.match(await refusal(other, (channel) => channel.checkExchange(exchange)), /^404 /);

  const there = await openChannel(other);
  await there.assertQueue(queue);
  await fill(there, queue, ['there']);
  await publish(there, ['amq.direct', queue], 'not bound there');
  await fill(here, queue, ['here']);
  t.strictSame([await drain(here, queue), await drain(there, queue)], [['here'], ['there']]);
});

t.test('a silent client is sent heartbeats, then dropped with no close frame', async (t) => {
  const client = await amqp.raw(t, { tuneOk: { heartbeat: 1 } });
  t.match((await client.socket.closed()).toString('hex'), new RegExp(`^(${HEARTBEAT.toString('hex')}){2,}$`));
});

t.test('a client that sends only heartbeats outlives a silent one', async (t) => {
  const tuneOk = { heartbeat: 1 };
  const beating = await amqp.raw(t, { tuneOk });
  const timer = setInterval(() => beating.socket.write(HEARTBEAT), 250);
  t.teardown(() => clearInterval(timer));
  await (await amqp.raw(t, { tuneOk })).socket.closed();

  beating.send(1, 'BasicQos');
  let reply = await beating.readFrame();
  while (reply.type === FrameType.Heartbeat) reply = await beating.readFrame();
  t.hasStrict(reply, { type: FrameType.Method, channel: 1 });
});

t.test('connection.update-secret is answered', async (t) => {
  await t.resolves((await amqp.connect(t)).updateSecret(Buffer.from(LOGIN.password), 'rotation'));
});

t.test('connection.close is answered', async (t) => {
  const client = await amqp.raw(t);
  client.send(0, 'ConnectionClose', { replyCode: 200, classId: 0, methodId: 0 });
  t.equal((await client.readMethod()).name, 'ConnectionCloseOk');
});
