import { deflateSync } from 'node:zlib';
import t from 'tap';
import { encodeCommand, packBatch } from '../../protocols/native/wire/frames.ts';
import { Compression } from '../../protocols/native/wire/structures.ts';
import { int32 } from '../support/raw-socket.ts';
import { openFixture, valuesOf } from './test-support/fixture.ts';
import { CONNECT, contentOf, lookUp, outcomeOf, RawClient } from './test-support/raw-client.ts';

const framed = (...bytes: number[]) =>
  Buffer.concat([int32(4 + bytes.length), int32(bytes.length), Buffer.from(bytes)]);

t.test('bad input', async (t) => {
  const { url, urls, readAll, connect } = await openFixture(t);

  await t.test('a frame that makes no sense ends its connection', async (t) => {
    const frames = {
      'too large': int32(6 * 1024 * 1024),
      empty: int32(0),
      'a command longer than its frame': Buffer.concat([int32(5), int32(9), Buffer.of(0)]),
      'not protobuf': framed(0xff, 0xff, 0xff),
      'an unknown command': framed(0x08, 99),
      'no body': framed(0x08, 5),
      'a missing field': framed(0x08, 5, 0x2a, 0),
      "a broker's command": encodeCommand({ type: 'success', requestId: 1n }),
      'a second CONNECT': encodeCommand(CONNECT),
      'an unknown producer': encodeCommand({ type: 'send', producerId: 9n, sequenceId: 0n }),
    };
    for (const [name, frame] of Object.entries(frames)) {
      const raw = await RawClient.connect(t, url);
      raw.socket.write(frame);
      t.equal((await raw.socket.closed()).length, 0, name);
    }
  });

  await t.test('CONNECT comes first, with a known version and login', async (t) => {
    const early = await RawClient.open(t, url);
    early.write({ type: 'ping' });
    t.equal((await early.socket.closed()).length, 0);
    const old = await RawClient.open(t, url);
    t.match(outcomeOf(await old.ask({ ...CONNECT, protocolVersion: 5 })), /^UnsupportedVersionError/);
    await old.socket.closed();
    const logIn = (password: string) =>
      connect({ login: { username: 'guest', password } }).createProducer({ topic: 'login' });
    await t.rejects(logIn('wrong'), { code: 'AuthenticationError' });
    await t.resolves(logIn('guest'));
  });

  await t.test('frames may arrive a byte at a time, and large request ids come back exact', async (t) => {
    const owner = await lookUp(t, url, 'x');
    const raw = await RawClient.open(t, url);
    const requestId = 2n ** 62n + 1n;
    await raw.socket.trickle(
      Buffer.concat([encodeCommand(CONNECT), encodeCommand({ type: 'lookup', topic: 'x', requestId })]),
    );
    t.equal(outcomeOf(await raw.next()), 'connected');
    t.has(await raw.next(), { requestId, brokerServiceUrl: owner });
    t.ok(urls.includes(owner));
  });

  await t.test('what is not supported is refused by name', async (t) => {
    const raw = await RawClient.connectFor(t, url, 'x');
    t.match(outcomeOf(await raw.produce('x', { encrypted: true })), /^NotAllowedError: end-to-end encryption/);
    t.match(outcomeOf(await raw.produce('x', { accessMode: 7 })), /^NotAllowedError: .*access mode/);
    t.match(outcomeOf(await raw.produce('x', { producerName: 'n'.repeat(600) })), /^NotAllowedError: .*name/);
    t.match(outcomeOf(await raw.ask({ type: 'newTransaction', requestId: 1n })), /transactions are not supported/);
    t.match(outcomeOf(await raw.ask({ type: 'connectCoordinator', requestId: 1n })), /transactions are not supported/);
  });

  await t.test('a refused message is answered in its turn, and harms no other', async (t) => {
    const raw = await RawClient.connectFor(t, url, 'refused');
    await raw.produce('refused', { metadata: [{ key: 'deduplication', value: 'true' }] });
    const bomb = deflateSync(Buffer.alloc(1_000_000));
    const properties = new Array(500_001).fill({ name: '', value: Buffer.of() });
    const crowded = { metadata: { payloadSize: 0, properties }, payload: Buffer.of() };
    const inflated = packBatch([crowded, crowded]);
    const cases = [
      ['first', {}, /^sendReceipt/],
      [bomb, { compression: Compression.zlib, uncompressedSize: 2 ** 31 }, /inflates to/],
      [bomb, { compression: Compression.zlib, uncompressedSize: 10 }, /does not decompress/],
      ...[1, 2, 3, 4].map((compression) => ['rubbish', { compression, uncompressedSize: 100 }, /does not decompress/]),
      ['x', { compression: 9 }, /no compression type/],
      ['x', { numMessagesInBatch: 0 }, /a batch has from 1/],
      ['x', { numMessagesInBatch: 2 ** 30 }, /a batch has from 1/],
      ['x', { numChunks: 2, chunkId: 2, totalChunkedSize: 2 }, /chunk/],
      ['x', { numMessagesInBatch: 100_000, schemaVersion: Buffer.alloc(1000) }, /metadata would take/],
      [
        deflateSync(inflated),
        { numMessagesInBatch: 2, compression: Compression.zlib, uncompressedSize: inflated.length },
        /properties/,
      ],
      ['x', { txnIdMostBits: 1n }, /transactions/],
      ['x', { encryptionKeys: [Buffer.of()] }, /encryption/],
      ['x', { producerName: 'other' }, /another producer/],
      ['last', {}, /^sendReceipt/],
    ];
    for (const [index, [payload, metadata]] of cases.entries()) raw.send(index, payload, metadata);
    for (const [index, [, , expected]] of cases.entries()) {
      const answer = await raw.next();
      t.match([answer.sequenceId, outcomeOf(answer)], [BigInt(index), expected]);
    }
    t.strictSame(valuesOf(await readAll('refused')), ['first', 'last']);
  });

  await t.test('nothing is stored after a damaged message until it has been sent again', async (t) => {
    const raw = await RawClient.connectFor(t, url, 'damaged');
    await raw.produce('damaged');
    const content = contentOf(0, 'first');
    content[content.length - 1] ^= 1;
    raw.write({ type: 'send', producerId: 1n, sequenceId: 0n }, content);
    raw.send(1, 'second');
    t.match([outcomeOf(await raw.next()), outcomeOf(await raw.next())], [/^ChecksumError/, 'closeProducer']);
    t.has(await raw.produce('damaged'), { lastSequenceId: -1n });
    raw.send(0, 'first');
    raw.send(1, 'second');
    await raw.next();
    await raw.next();
    t.strictSame(valuesOf(await readAll('damaged')), ['first', 'second']);
  });

  await t.test('a batch that is not what it says ends the connection, and none of it is stored', async (t) => {
    const one = packBatch([{ metadata: { payloadSize: 1 }, payload: Buffer.of(1) }]);
    const lying = packBatch([{ metadata: { payloadSize: -5 }, payload: Buffer.of(1) }]);
    for (const [payload, numMessagesInBatch] of [
      [one, 2],
      [Buffer.concat([one, one]), 1],
      [lying, 1],
    ]) {
      const raw = await RawClient.connectFor(t, url, 'malformed');
      await raw.produce('malformed');
      raw.send(0, payload, { numMessagesInBatch });
      await raw.socket.closed();
    }
    t.strictSame(await readAll('malformed'), []);
  });
});
