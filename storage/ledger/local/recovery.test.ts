import t from 'tap';
import { crc32c } from '../../checksum/crc32c.ts';
import { holdsExactly, interleave, newLedger, newLedgers, readAll } from '../test-support/ledgers.ts';
import { SimulatedMachine } from '../test-support/simulated-machine.ts';
import { FILE_HEADER_BYTES } from './file-header.ts';
import { GROUP_HEADER_BYTES, GROUP_MARKER } from './group.ts';
import { RECORD_HEADER_BYTES } from './record.ts';

const FIRST_JOURNAL = '/journal/000000000001.journal';
const SECOND_JOURNAL = '/journal/000000000002.journal';
const FIRST_LEDGER_FILE = '/ledgers/000000000001.ledgers';
const CHECKPOINT = '/ledgers/checkpoint';

/** A killed store with three synced and three unsynced entries, each in a group of its own. */
async function killedWithUnsyncedTail() {
  const machine = new SimulatedMachine();
  const ledger = await newLedger(await machine.open());
  const groupAt: number[] = [];
  for (const durability of ['fsync', 'fsync', 'fsync', 'os', 'os', 'os'] as const) {
    groupAt.push(machine.disk.contents(FIRST_JOURNAL).length);
    await ledger.append(100, durability);
  }
  machine.disk.killProcess();
  return { machine, disk: machine.disk, ledger, groupAt };
}

/** A killed store whose first journal file is sealed but not flushed. */
async function killedWithTwoJournalFiles(durability: 'fsync' | 'os') {
  const machine = new SimulatedMachine();
  const ledger = await newLedger(await machine.open());
  machine.hold(durability === 'os' ? 'sync' : 'link', '');
  for (let entry = 0; entry < 7; entry++) await ledger.append(4000, durability);
  machine.disk.killProcess();
  machine.disk.intercept = () => {};
  return { machine, disk: machine.disk, ledger };
}

async function closedWithLedgerFiles() {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const [first, second] = await newLedgers(store, 2);
  await interleave([first, second], 100, 200);
  await store.close();
  return { machine, disk: machine.disk, first, second };
}

function corruptAt(path: string, position: number) {
  return { code: 'CORRUPT', message: new RegExp(`^${path} is damaged at byte ${position}:`) };
}

t.test('a killed process loses nothing, and what is recovered then survives a power cut', async (t) => {
  const { machine, ledger } = await killedWithUnsyncedTail();
  t.ok(await holdsExactly(await machine.open(), [ledger]));
  machine.disk.cutPower();
  t.ok(await holdsExactly(await machine.open(), [ledger]));
});

t.test('a tail that ends anywhere in an unsynced group is cut before that group', async (t) => {
  for (const keptBytes of [1, GROUP_HEADER_BYTES, GROUP_HEADER_BYTES + 10, GROUP_HEADER_BYTES + 120]) {
    const { machine, disk, ledger, groupAt } = await killedWithUnsyncedTail();
    disk.overwrite(FIRST_JOURNAL, disk.contents(FIRST_JOURNAL).subarray(0, groupAt[4] + keptBytes));
    t.equal(await (await machine.open()).recover(ledger.id), 4);
    t.match(machine.logger.lines, [{ fields: { file: FIRST_JOURNAL, position: groupAt[4] } }]);
  }
});

t.test('whole groups after a hole in the unsynced tail are cut too', async (t) => {
  const { machine, disk, ledger, groupAt } = await killedWithUnsyncedTail();
  disk.flipBit(FIRST_JOURNAL, groupAt[3] + 60);
  t.equal(await (await machine.open()).recover(ledger.id), 3);
  t.equal(disk.contents(FIRST_JOURNAL).length, groupAt[3]);
});

t.test('damage to any byte of a synced group is corruption, and nothing is changed', async (t) => {
  const { machine, disk, groupAt } = await killedWithUnsyncedTail();
  const outcomes = new Set<string>();
  const intact = disk.contents(FIRST_JOURNAL);
  for (let position = groupAt[2]; position < groupAt[3]; position++) {
    disk.flipBit(FIRST_JOURNAL, position);
    outcomes.add(await machine.open().then(String, (error) => `${error.code} ${error.message.split(':')[0]}`));
    disk.flipBit(FIRST_JOURNAL, position);
  }
  t.same([...outcomes], [`CORRUPT ${FIRST_JOURNAL} is damaged at byte ${groupAt[2]}`]);
  t.ok(disk.contents(FIRST_JOURNAL).equals(intact));
  t.equal(disk.openFiles, 0);
});

for (const ending of ['closed', 'left idle']) {
  t.test(`damage to the very last entry is corruption once the store has been ${ending}`, async (t) => {
    const machine = new SimulatedMachine();
    const store = await machine.open();
    await (await newLedger(store)).append(100);
    const end = machine.disk.contents(FIRST_JOURNAL).length;
    await (ending === 'closed' ? store.close() : machine.passSeconds(2));
    machine.disk.killProcess();
    machine.disk.flipBit(FIRST_JOURNAL, end - 1);
    await t.rejects(machine.open(), corruptAt(FIRST_JOURNAL, end - 100 - RECORD_HEADER_BYTES - GROUP_HEADER_BYTES));
  });
}

t.test('a tear in one unsynced file drops the files after it', async (t) => {
  const { machine, disk, ledger } = await killedWithTwoJournalFiles('os');
  disk.flipBit(FIRST_JOURNAL, 10_000);
  t.equal(await (await machine.open()).recover(ledger.id), 2);
  t.same(disk.paths('.journal'), [FIRST_JOURNAL]);
});

t.test('an unsynced file with a torn header is started again', async (t) => {
  const { machine, disk, ledger } = await killedWithTwoJournalFiles('os');
  disk.overwrite(SECOND_JOURNAL, Buffer.alloc(10));
  t.equal(await (await machine.open()).recover(ledger.id), 5);
});

t.test('a later file vouches for an earlier one, and for its own header', async (t) => {
  const { machine, disk } = await killedWithTwoJournalFiles('fsync');
  disk.flipBit(SECOND_JOURNAL, 10);
  await t.rejects(machine.open(), corruptAt(SECOND_JOURNAL, 0));
  disk.overwrite(FIRST_JOURNAL, disk.contents(FIRST_JOURNAL).subarray(0, FILE_HEADER_BYTES));
  await t.rejects(machine.open(), corruptAt(FIRST_JOURNAL, FILE_HEADER_BYTES));
});

/** A store that is writing to a reused file. All groups are of one size, so an old one starts where the new ones end. */
async function writingToReusedFile() {
  const machine = new SimulatedMachine();
  const ledgers = await newLedgers(await machine.open(), 2);
  const path = '/journal/000000000004.journal';
  for (let turn = 0; !machine.disk.paths().includes(path); turn++) {
    await ledgers[turn % 2].append(100);
    await machine.settle();
  }
  return { machine, disk: machine.disk, ledgers, path };
}

t.test("a reused file's old groups are not replayed", async (t) => {
  const { machine, disk, ledgers, path } = await writingToReusedFile();
  await ledgers[0].append(100);
  const nextGroupAt = FILE_HEADER_BYTES + GROUP_HEADER_BYTES + RECORD_HEADER_BYTES + 100;
  t.equal(disk.contents(path).indexOf(GROUP_MARKER, nextGroupAt), nextGroupAt);
  disk.killProcess();
  t.ok(await holdsExactly(await machine.open(), ledgers));
});

t.test("a reused file's old records do not pass under a new group header", async (t) => {
  const { machine, disk, ledgers, path } = await writingToReusedFile();
  const torn = disk.contents(path);
  await ledgers[0].writer.append([Buffer.alloc(100)], 'os');
  disk.contents(path).copy(torn, 0, 0, FILE_HEADER_BYTES + GROUP_HEADER_BYTES);
  disk.killProcess();
  disk.overwrite(path, torn);
  t.ok(await holdsExactly(await machine.open(), ledgers));
});

t.test('names that a killed process left unsynced are synced before they are relied on', async (t) => {
  for (const lastCall of ['sync /journal/000000000001.journal', 'rename /ledgers/checkpoint']) {
    let survivals = 0;
    for (let seed = 1; seed <= 10; seed++) {
      const machine = new SimulatedMachine({}, seed);
      const ledger = await newLedger(await machine.open());
      let frozen = false;
      machine.disk.intercept = ({ name, path }) => {
        frozen ||= `${name} ${path}` === lastCall;
        return frozen && name === 'syncDirectory' ? new Promise(() => {}) : undefined;
      };
      for (let entry = 0; entry < 7; entry++) await ledger.append(4000, 'os');
      await machine.settle();
      machine.disk.killProcess();
      machine.disk.intercept = () => {};
      await machine.open();
      machine.disk.cutPower();
      if (await holdsExactly(await machine.open(), [ledger])) survivals++;
    }
    t.equal(survivals, 10, `after ${lastCall}`);
  }
});

t.test('a missing file is corruption, and is named', async (t) => {
  for (const [suffix, name] of [
    ['.journal', /\d+\.journal/],
    ['1.ledgers', /1\.ledgers is missing/],
    ['checkpoint', /checkpoint in \/ledgers is missing/],
  ] as const) {
    const { machine, disk } = await closedWithLedgerFiles();
    for (const path of disk.paths(suffix)) disk.remove(path);
    await t.rejects(machine.open(), { code: 'CORRUPT', message: name });
  }
});

t.test('a journal with entries and no checkpoint is not taken for a new store', async (t) => {
  const { machine, disk } = await killedWithUnsyncedTail();
  disk.remove(CHECKPOINT);
  await t.rejects(machine.open(), { code: 'CORRUPT' });
});

t.test('a damaged checkpoint is corruption', async (t) => {
  const { machine, disk } = await closedWithLedgerFiles();
  disk.flipBit(CHECKPOINT, 50);
  await t.rejects(machine.open(), corruptAt(CHECKPOINT, FILE_HEADER_BYTES));
  disk.overwrite(CHECKPOINT, Buffer.from('HRLC'));
  await t.rejects(machine.open(), corruptAt(CHECKPOINT, 0));
});

t.test('a damaged entry fails the reads that include it, even after its file is rewritten', async (t) => {
  const { machine, disk, first, second } = await closedWithLedgerFiles();
  disk.flipBit(FIRST_LEDGER_FILE, FILE_HEADER_BYTES + 50);
  const store = await machine.open();
  await t.rejects(readAll(store, first.id, 1), corruptAt(FIRST_LEDGER_FILE, FILE_HEADER_BYTES));
  t.ok(await holdsExactly(store, [second]));
  await store.delete(second.id);
  await machine.passSeconds(4);
  t.notOk(disk.paths().includes(FIRST_LEDGER_FILE));
  await t.rejects(readAll(store, first.id, 1), { code: 'CORRUPT' });
  t.same(await store.read(first.id, { firstEntry: 1, lastEntry: 1, maxBytes: 1 }), [first.entries[1]]);
});

t.test('a damaged index fails reads, is logged, and does not stop the store', async (t) => {
  const { machine, disk, first, second } = await closedWithLedgerFiles();
  disk.flipBit(FIRST_LEDGER_FILE, disk.contents(FIRST_LEDGER_FILE).length - 10);
  const store = await machine.open();
  await t.rejects(readAll(store, first.id, 1), { code: 'CORRUPT', message: /index page/ });
  await store.delete(second.id);
  await machine.passSeconds(6);
  t.match(machine.logger.lines, [{ level: 'error', fields: { err: { code: 'CORRUPT' } } }]);
  t.equal(machine.clock.pendingTimers, 0);
  await t.resolves((await newLedger(store)).append(10));
});

t.test('a newer format is refused by name, in every kind of file', async (t) => {
  for (const suffix of ['checkpoint', '.journal', '.ledgers']) {
    const { machine, disk, first } = await closedWithLedgerFiles();
    const [path] = disk.paths(suffix);
    const contents = disk.contents(path);
    contents.writeUInt32BE(2, 4);
    contents.writeUInt32BE(crc32c(contents.subarray(0, 20)), 20);
    disk.overwrite(path, contents);
    const read = machine.open().then((store) => readAll(store, first.id, 1));
    await t.rejects(read, { code: 'NEWER_FORMAT', message: new RegExp(`^${path} has format version 2`) });
  }
});

t.test('a damaged version is not taken for a newer format', async (t) => {
  for (const suffix of ['checkpoint', '.journal', '.ledgers']) {
    const { machine, disk, first } = await closedWithLedgerFiles();
    const [path] = disk.paths(suffix);
    disk.flipBit(path, 7, 1);
    const read = machine.open().then((store) => readAll(store, first.id, 1));
    await t.rejects(read, { code: 'CORRUPT', message: new RegExp(`^${path} is damaged at byte 0`) });
  }
});

t.test('an id is not handed out again after a power cut, even if it was never used', async (t) => {
  const machine = new SimulatedMachine();
  const id = await (await machine.open()).allocateId();
  machine.disk.cutPower();
  const store = await machine.open();
  t.ok((await store.allocateId()) > id);
  await t.rejects(store.create(id), { code: 'FENCED' });
});
