import fc from 'fast-check';
import t from 'tap';
import { codecs } from '../../src/client/index.ts';
import { Together } from './test-support/joins.ts';

const SEED = 20_261_225;
const COUNT = 100;
const samples = (arbitrary) => fc.sample(arbitrary, { seed: SEED, numRuns: COUNT });

const text = fc.string({ unit: fc.constantFrom(...'aZ0 .,="\0é€😀'), maxLength: 8 });
const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));
/** With those that mean something to another protocol's mapping. */
const name = fc.oneof(
  fc.stringMatching(/^[a-z][a-z.-]{0,8}$/),
  fc.constantFrom('amqp.types', 'amqp.original', 'amqp.user-id', 'amqp.header.a', 'native.metadata', 'x-null-value'),
);
const table = (value) => fc.dictionary(name, value, { maxKeys: 5, noNullPrototype: true });
const typed = (type, arbitrary) => arbitrary.map((value) => ({ '!': type, value }));

const { field } = fc.letrec((tie) => ({
  field: fc.oneof(
    { maxDepth: 2 },
    text,
    bytes,
    fc.boolean(),
    fc.constant(null),
    fc.integer(),
    typed('long', fc.maxSafeInteger()),
    typed('double', fc.double()),
    typed('float', fc.float()),
    typed('timestamp', fc.nat()),
    typed('decimal', fc.record({ places: fc.nat(9), digits: fc.nat() })),
    fc.array(tie('field'), { maxLength: 3 }),
    table(tie('field')),
  ),
}));

const together = await Together.start(t);

t.test('AMQP gets from a joined queue exactly what it gets from a plain one', async (t) => {
  const texts = ['contentType', 'contentEncoding', 'correlationId', 'replyTo', 'messageId', 'type', 'appId'];
  const properties = fc.record(
    {
      ...Object.fromEntries(texts.map((property) => [property, text])),
      headers: table(field),
      persistent: fc.boolean(),
      priority: fc.nat(255),
      expiration: fc.integer({ min: 600_000 }).map(String),
      timestamp: fc.maxSafeNat(),
      userId: fc.constant('guest'),
    },
    { requiredKeys: [] },
  );
  const { channel } = together;
  await together.declare('plain');
  await together.declare('joined', { 'x-topic': 'from-amqp' });
  for (const queue of ['plain', 'joined']) await channel.bindQueue(queue, 'amq.fanout', '');
  for (const [key, body, options] of samples(fc.tuple(text, bytes, properties))) {
    channel.publish('amq.fanout', key, body, options);
  }
  await channel.waitForConfirms();
  const read = async (queue) =>
    (await together.takeAll(queue)).map(({ fields, ...rest }) => ({
      ...rest,
      to: [fields.exchange, fields.routingKey],
    }));
  const expected = await read('plain');
  t.equal(expected.length, COUNT);
  t.strictSame(await read('joined'), expected);
});

t.test('Kafka gets its own records back from a topic that a queue has joined', async (t) => {
  const headers = table(fc.oneof(bytes, fc.array(bytes, { minLength: 2, maxLength: 3 })));
  const timestamp = fc.nat().map((ms) => `${ms + 1}`);
  const sent = samples(
    fc.record({ key: fc.option(bytes), value: fc.option(bytes), headers, timestamp }, { noNullPrototype: true }),
  );
  await together.declare('beside-kafka', { 'x-topic': 'from-kafka' });
  await together.produce('from-kafka', sent);
  const received = await together.consume('from-kafka', COUNT);
  t.strictSame(
    received.map(({ key, value, headers, timestamp }) => ({ key, value, headers, timestamp })),
    sent,
  );
  t.equal((await together.takeAll('beside-kafka')).length, COUNT, 'and amqplib can decode them all');
});

t.test('a native consumer gets its own messages back', async (t) => {
  const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const sent = samples(
    fc.record({
      value: fc.option(bytes),
      key: optional(fc.oneof(text, bytes)),
      orderingKey: optional(bytes),
      properties: table(text),
      eventTimeMs: optional(fc.integer({ min: 1 })),
    }),
  );
  const codec = codecs.nullable(codecs.bytes);
  await together.declare('beside-native', { 'x-topic': 'from-native' });
  const producer = await together.native.createProducer({ topic: 'from-native', codec });
  await Promise.all(sent.map(({ value, ...options }) => producer.send(value, options)));
  const partsOf = ({ value, key, orderingKey, properties, eventTimeMs }) => [
    value,
    key,
    orderingKey,
    { ...properties },
    eventTimeMs,
  ];
  t.strictSame((await together.receive('from-native', COUNT, { codec })).map(partsOf), sent.map(partsOf));
  t.equal((await together.takeAll('beside-native')).length, COUNT, 'and amqplib can decode them all');
});
