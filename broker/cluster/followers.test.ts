import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { SharedMemoryStores } from '../../storage/test-support/shared-memory-stores.ts';
import { Followers } from './followers.ts';

t.test('a key that keeps failing is tried again by one timer, however often it is announced', async (t) => {
  const [clock, logger] = [new ManualClock(), recordingLogger()];
  const followers = new Followers(new SharedMemoryStores().connect().metadata, clock, logger);
  let tries = 0;
  await followers.follow('topics', {
    load: async () => {},
    refresh: () => Promise.reject(new Error(`try ${++tries}`)),
  });
  const wait = async (steps: number): Promise<void> => {
    for (let step = 0; step < steps; step++) {
      await clock.advance(100);
      await setImmediate();
    }
  };
  for (let count = 0; count < 4; count++) {
    await followers.catchUp(['topics/a']);
    await wait(1);
  }
  await wait(10);
  t.equal(tries, 4 + 2);
});
