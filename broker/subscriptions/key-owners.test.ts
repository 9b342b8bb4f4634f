import { createHash } from 'node:crypto';
import t from 'tap';
import { chooseActive } from './failover-choice.ts';
import { HashRing, KEY_SLOTS, SplitRanges, StickyRanges } from './key-owners.ts';

const tableOf = (owners) => Array.from({ length: KEY_SLOTS }, (_, slot) => owners.ownerOf(slot));
const quartersOf = (owners) =>
  [0, 16383, 16384, 32767, 32768, 49151, 49152, 65535].map((slot) => owners.ownerOf(slot)).join('');

t.test('a joiner takes the lower half of the widest range, and a neighbour inherits', async (t) => {
  const owners = new SplitRanges();
  for (const owner of 'abcd') owners.add(owner);
  t.equal(quartersOf(owners), 'ccbbddaa');
  owners.remove('c');
  owners.remove('a');
  t.equal(quartersOf(owners), 'bbbbdddd');
});

t.test("a ring moves only a joiner's or a leaver's slots, and tells equal names apart", async (t) => {
  const owners = new HashRing((text) => createHash('sha256').update(text).digest().readUInt32BE());
  const [first, second, twin] = [{ name: 'a' }, { name: 'b' }, { name: 'a' }];
  owners.add(first);
  owners.add(second);
  const before = tableOf(owners);
  owners.add(twin);
  const moved = tableOf(owners).filter((owner, slot) => owner !== before[slot]);
  t.ok(moved.every((owner) => owner === twin));
  t.ok(moved.length > KEY_SLOTS / 4 && moved.length < KEY_SLOTS / 2);
  owners.remove(twin);
  t.ok(tableOf(owners).every((owner, slot) => owner === before[slot]));
});

t.test('sticky ranges must be valid and apart', async (t) => {
  const owners = new StickyRanges((pairs) => pairs.map(([start, end]) => ({ start, end })));
  const owner = [[10, 19]];
  t.equal(owners.add(owner), undefined);
  for (const bad of [
    [],
    [[5, 4]],
    [[-1, 4]],
    [[20, KEY_SLOTS]],
    [[19, 20]],
    [
      [0, 3],
      [3, 4],
    ],
  ])
    t.type(owners.add(bad), 'string');
  t.same(
    [4, 9, 10, 19, 20].map((slot) => owners.ownerOf(slot)),
    [undefined, undefined, owner, owner, undefined],
  );
});

t.test('failover deals partitions out by name within the best level', async (t) => {
  const consumers = [
    { name: 'a', priorityLevel: 1 },
    { name: 'c', priorityLevel: 0 },
    { name: 'b', priorityLevel: 0 },
  ];
  t.same(
    [0, 1, 2, undefined].map((partition) => chooseActive(consumers, partition).name),
    ['b', 'c', 'b', 'c'],
  );
  t.equal(chooseActive([], 0), undefined);
});
