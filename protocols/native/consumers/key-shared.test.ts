import fc from 'fast-check';
import t from 'tap';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { KeySharedMode } from '../wire/commands.ts';
import { murmur3 } from '../wire/murmur3.ts';
import { MAX_HELD_POSITIONS } from './limits.ts';
import { ConsumersRig, numbers } from './test-support/consumers-rig.ts';

const slotOf = (key) => murmur3(Buffer.from(key)) % 65536;
const keys = numbers(0, 12).map((number) => `key-${number}`);
const [low, otherLow] = keys.filter((key) => slotOf(key) < 32768);
const [high] = keys.filter((key) => slotOf(key) >= 32768);
const sticky = (start, end) => ({ keySharedMeta: { mode: KeySharedMode.sticky, hashRanges: [{ start, end }] } });

t.test('keys hash as in the published MurmurHash3 vectors', async (t) => {
  const hashes = ['', 'test', 'Hello, world!', 'The quick brown fox jumps over the lazy dog'].map((text) =>
    murmur3(Buffer.from(text)),
  );
  t.same(hashes, [0, 0xba6bd213 & 0x7fffffff, 0xc0363e43 & 0x7fffffff, 0x2e4ff723]);
});

t.test('a key that moves waits for its old consumer, and other keys do not', async (t) => {
  const rig = await ConsumersRig.start({ autoSplit: 'ranges' });
  const old = await rig.subscribe('keyShared');
  await rig.publish(`${low}=0`);
  const joiner = await rig.subscribe('keyShared');
  await rig.publishEach([`${low}=1`, `${otherLow}=2`, `${high}=3`]);
  t.same(joiner.values(), ['2']);
  const held = old.take();
  t.match(held, [{ value: '0' }, { value: '3' }]);
  await old.ack([held[0]]);
  t.same(joiner.values(), ['1']);
});

t.test('with allowOutOfOrderDelivery it does not wait', async (t) => {
  const rig = await ConsumersRig.start({ autoSplit: 'ranges' });
  const options = { keySharedMeta: { mode: KeySharedMode.autoSplit, allowOutOfOrderDelivery: true } };
  await rig.subscribe('keyShared', options);
  await rig.publish(`${low}=0`);
  const joiner = await rig.subscribe('keyShared', options);
  await rig.publish(`${low}=1`);
  t.same(joiner.values(), ['1']);
  await t.rejects(rig.subscribe('keyShared'), { code: 'ConsumerBusy' });
});

t.test('keys in no sticky range wait for a consumer that names them', async (t) => {
  const rig = await ConsumersRig.start();
  const lower = await rig.subscribe('keyShared', sticky(0, 32767));
  await rig.publish([`${high}=0`, `${low}=1`, `${high}=2`]);
  t.same(lower.values(), ['1']);
  await t.rejects(rig.subscribe('keyShared', sticky(32767, 65535)), { code: 'ConsumerAssignError' });
  t.same((await rig.subscribe('keyShared', sticky(32768, 65535))).values(), ['0', '2']);
});

t.test('a slow consumer stalls no other key until the bound, and then loses nothing', async (t) => {
  const rig = await ConsumersRig.start();
  const slow = await rig.subscribe('keyShared', { ...sticky(0, 32767), permits: 0 });
  const quick = await rig.subscribe('keyShared', sticky(32768, 65535));
  const record = { timestampMs: 1, key: Buffer.from(low), value: Buffer.from('slow'), headers: [] };
  const fill = (count) => rig.append(buildBatch(Array(count).fill(record)));
  for (let count = 0; count < MAX_HELD_POSITIONS - 5000; count += 5000) await fill(5000);
  await rig.publish(`${high}=within`);
  t.same(quick.values(), ['within']);
  await fill(5000);
  await rig.publish(`${high}=beyond`);
  t.same(quick.values(), []);
  await slow.flow(10);
  t.same([slow.frames[0].messageId.entryId, slow.values().length, quick.values()], [0, 5000, ['beyond']]);
});

t.test('the chunks of a message stay together when its key moves', async (t) => {
  const rig = await ConsumersRig.start({ autoSplit: 'ranges' });
  const chunk = (chunkId) =>
    rig.publish(`${low}=${chunkId}`, { uuid: 'u', chunkId, numChunks: 2, totalChunkedSize: 2 });
  const old = await rig.subscribe('keyShared');
  await chunk(0);
  const joiner = await rig.subscribe('keyShared');
  await chunk(1);
  t.same([old.values(), joiner.values()], [['0', '1'], []]);
});

const who = fc.nat(3);
const anyStep = fc.oneof(
  { weight: 4, arbitrary: fc.record({ publish: fc.array(fc.constantFrom(...keys), { minLength: 1, maxLength: 5 }) }) },
  { weight: 2, arbitrary: fc.record({ toggle: who }) },
  { weight: 4, arbitrary: fc.record({ flow: who, permits: fc.integer({ min: 1, max: 6 }) }) },
  { weight: 3, arbitrary: fc.record({ ack: who, count: fc.integer({ min: 1, max: 4 }) }) },
  { weight: 1, arbitrary: fc.record({ socket: who, hasRoom: fc.boolean() }) },
);

/** Every delivery must be the first of its key that is neither acknowledged nor held, and a key has one holder. */
async function play(autoSplit, steps) {
  const rig = await ConsumersRig.start({ autoSplit });
  const members = new Map();
  const unacknowledged = new Map(keys.map((key) => [key, []]));
  let published = 0;
  const observe = () => {
    for (const member of members.values()) {
      for (const message of member.peer.take()) {
        const isSameKey = ({ key }) => key === message.key;
        const due = unacknowledged.get(message.key)[member.held.filter(isSameKey).length];
        if (message.value !== due) throw new Error(`${message.key} gave ${message.value}, not ${due}`);
        const rival = [...members.values()].find((other) => other !== member && other.held.some(isSameKey));
        if (rival) throw new Error(`${message.key} is held by two consumers`);
        member.held.push(message);
      }
    }
  };
  const acknowledge = async (member, count) => {
    const messages = member.held.splice(0, count);
    for (const { key } of messages) unacknowledged.get(key).shift();
    await member.peer.ack(messages);
  };
  const toggle = async (id) => {
    const member = members.get(id);
    members.delete(id);
    if (member) await member.peer.disconnect();
    else members.set(id, { held: [], peer: await rig.subscribe('keyShared', { consumerName: `c${id}`, permits: 2 }) });
  };
  for (const step of [{ toggle: 0 }, { toggle: 1 }, ...steps]) {
    const member = members.get(step.flow ?? step.ack ?? step.socket);
    if (step.publish) {
      for (const [index, key] of step.publish.entries()) unacknowledged.get(key).push(String(published + index));
      await rig.publish(step.publish.map((key) => `${key}=${published++}`));
    } else if ('toggle' in step) await toggle(step.toggle);
    else if (member && 'flow' in step) await member.peer.flow(step.permits);
    else if (member && 'ack' in step) await acknowledge(member, step.count);
    else if (member) await member.peer.setRoom(step.hasRoom);
    observe();
  }
  await toggle(4);
  for (const { peer } of members.values()) await Promise.all([peer.setRoom(true), peer.flow(1000)]);
  for (observe(); [...members.values()].some(({ held }) => held.length > 0); observe()) {
    await acknowledge(
      [...members.values()].find(({ held }) => held.length > 0),
      Number.POSITIVE_INFINITY,
    );
  }
  const left = [...unacknowledged.values()].flat();
  if (left.length > 0) throw new Error(`never delivered: ${left}`);
}

for (const autoSplit of ['ranges', 'consistent-hashing']) {
  t.test(`a key stays in order while consumers join and leave, with ${autoSplit}`, async (t) => {
    const property = fc.asyncProperty(fc.array(anyStep, { minLength: 30, maxLength: 80 }), (steps) =>
      play(autoSplit, steps),
    );
    await t.resolves(fc.assert(property, { seed: 379, numRuns: 25 }));
  });
}
