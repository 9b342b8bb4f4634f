import { join } from 'node:path';
import t from 'tap';
import { InlineGate } from './inline-gate.ts';
import { nodeDisk } from './node-disk.ts';

t.test('writes parts at a position, and reads come short only at the end', async (t) => {
  const directory = join(t.testdir(), 'a', 'b');
  await nodeDisk.makeDirectory(directory);
  const file = await nodeDisk.open(join(directory, 'file'), 'create');
  await file.write([Buffer.from('hello'), Buffer.alloc(0), Buffer.from(' world'), Buffer.alloc(0)], 2);
  await file.write([Buffer.alloc(0)], 0);
  await file.truncate(10);
  for (const bytes of [100, 1 << 20]) {
    const target = Buffer.alloc(bytes);
    t.equal(target.toString('latin1', 0, await file.read(target, 2)), 'hello wo');
  }
  await file.close();
  await t.rejects(file.read(Buffer.alloc(1), 0));
  await t.rejects(nodeDisk.open(join(directory, 'file'), 'create'), { code: 'EEXIST' });
});

t.test('a long run of small writes arrives whole, and lets the event loop turn', async (t) => {
  const file = await nodeDisk.open(join(t.testdir(), 'file'), 'create');
  let hasTurned = false;
  setImmediate(() => {
    hasTurned = true;
  });
  const written = [];
  while (!hasTurned && written.length < 100_000) await file.write([Buffer.of(written.length)], written.push(0) - 1);
  t.ok(hasTurned);
  const large = Buffer.alloc(1 << 20, 'large');
  await file.write([large], written.length);
  const found = Buffer.alloc(written.length + large.length);
  await file.read(found, 0);
  t.ok(found.equals(Buffer.concat([Buffer.from([...written.keys()]), large])));
  await file.close();
  await t.rejects(file.write([Buffer.alloc(1)], 0));
});

t.test('a linked file outlives its first name', async (t) => {
  const directory = t.testdir({ first: 'text' });
  t.ok(await nodeDisk.link(join(directory, 'first'), join(directory, 'second')));
  await nodeDisk.remove(join(directory, 'first'));
  await nodeDisk.remove(join(directory, 'first'));
  t.same(await nodeDisk.list(directory), ['second']);
  await t.rejects(nodeDisk.link(join(directory, 'first'), join(directory, 'third')), { code: 'ENOENT' });
});

t.test('only small reads run inline, and only until the event loop is due a turn', async (t) => {
  const gate = new InlineGate(1024);
  t.notOk(gate.allows(1 << 20, 0));
  let reads = 0;
  for (; reads < 100 && gate.allows(100, 0); reads++) gate.noteInline(0, 0.125);
  t.equal(reads, 8);
  gate.notePooled();
  t.ok(gate.allows(100, 0));
});

t.test('reads that keep waiting for the disk send the next ones to the thread pool for a while', async (t) => {
  const gate = new InlineGate(1024);
  gate.noteInline(0, 8);
  gate.notePooled();
  t.ok(gate.allows(100, 8));
  gate.noteInline(8, 16);
  gate.notePooled();
  t.notOk(gate.allows(100, 1000));
  t.ok(gate.allows(100, 1300));
});
