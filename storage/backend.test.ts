import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import t from 'tap';
import { openLocalBackend } from './backend.ts';
import { ManualClock } from './test-support/manual-clock.ts';
import { recordingLogger } from './test-support/recording-logger.ts';

const open = (dataDirectory) =>
  openLocalBackend({ dataDirectory, bufferBytes: 1 << 20, clock: new ManualClock(), logger: recordingLogger() });

for (const lost of [['ledgers', 'journal'], ['metadata'], ['metadata/data.mdb']]) {
  t.test(`a data directory that has lost ${lost.join(' and ')} is refused, every time`, async (t) => {
    const directory = t.testdir();
    const backend = await open(directory);
    await backend.metadata.commit([{ type: 'put', key: 'logs/a', value: Buffer.from('{}') }]);
    await backend.close();
    await (await open(directory)).close();
    for (const name of lost) await rm(join(directory, name), { recursive: true });
    for (let attempt = 0; attempt < 2; attempt++) {
      const opening = open(directory).then((opened) => opened.close());
      await t.rejects(opening, { code: 'CORRUPT', message: new RegExp(`${lost[0]}.* is missing`) });
    }
  });
}
