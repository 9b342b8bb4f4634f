import t from 'tap';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { CounterHistory } from '../counter-history.ts';
import { Rates } from './rates.ts';

const HOUR_MS = 3_600_000;

function setUp() {
  const [clock, counters] = [new ManualClock(), { publish: 0 }];
  const history = new CounterHistory(clock, () => [counters]);
  const rates = new Rates(clock, history);
  return {
    clock,
    counters,
    history,
    rates,
    publishFor(seconds, perSecond) {
      for (let second = 0; second < seconds; second++) {
        history.wake();
        counters.publish += perSecond;
        clock.advance(1000);
      }
    },
    rate() {
      history.wake();
      return rates.recent(counters, (counts) => ({ ...counts })).publish_details.rate;
    },
  };
}

t.test('the first request gets the rate of the last few seconds, whatever came before', async (t) => {
  const { clock, publishFor, rate } = setUp();
  publishFor(60, 1000);
  publishFor(12, 20);
  t.equal(rate(), 20);
  clock.advance(10_000);
  t.equal(rate(), 0);
  clock.advance(HOUR_MS);
  publishFor(1, 50);
  t.equal(rate(), 10, 'a burst is spread over the window, and not over the quiet hour');
});

t.test('counters that stand still hold no timer, and nor does a history that has stopped', async (t) => {
  const { clock, counters, history, publishFor, rate } = setUp();
  t.equal(clock.pendingTimers, 0);
  publishFor(5, 1);
  clock.advance(5000);
  t.equal(clock.pendingTimers, 0);
  counters.publish += 7200;
  clock.advance(HOUR_MS);
  t.equal(rate(), 2, 'what was counted unseen is spread over the time since the last sample');
  history.stop();
  history.wake();
  t.equal(clock.pendingTimers, 0);
});

t.test('a figure that is not sampled has its average since an earlier look, however often others look', async (t) => {
  const { clock, rates } = setUp();
  const subject = {};
  const look = (afterMs, messages) => {
    clock.advance(afterMs);
    return rates.sinceLastLook(subject, { messages }).messages_details.rate;
  };
  t.equal(look(0, 1000), 0, 'what came before the first look is no rate');
  t.equal(look(1000, 1010), 10);
  t.equal(look(29_000, 1600), 20);
  t.equal(look(0, 1600), 20, 'a second poller at the same moment');
  t.equal(look(30_000, 1600), 0);
  t.equal(look(5000, 1595), -1, 'a length can fall');
  t.equal(rates.sinceLastLook({}, { bytes: 100 }, 2000).bytes_details.rate, 50, 'one of a known age');
});
