import t from 'tap';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { Rates } from './rates.ts';

t.test('a rate is the average since an earlier look, however often others look', async (t) => {
  const clock = new ManualClock();
  const [rates, subject] = [new Rates(clock), {}];
  const look = async (afterMs, total) => {
    await clock.advance(afterMs);
    return rates.of(subject, { publish: total }).publish_details.rate;
  };
  t.equal(await look(0, 1000), 0, 'what came before the first look is no rate');
  t.equal(await look(1000, 1010), 10);
  t.equal(await look(29_000, 1600), 20);
  t.equal(await look(0, 1600), 20, 'a second poller at the same moment');
  t.equal(await look(30_000, 1600), 0);
  t.equal(await look(5000, 1595), -1, 'a length can fall');
});
