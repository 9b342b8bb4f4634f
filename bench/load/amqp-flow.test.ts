import t from 'tap';
import { Flow } from './amqp-flow.ts';

t.test('a fan-out is checked copy by copy', async (t) => {
  const flow = new Flow(1, 100, { copies: 2 });
  flow.start({ seconds: Number.POSITIVE_INFINITY, maxBytes: 1 });
  flow.claim();
  flow.confirm(flow.published, true);
  const deliver = (number: number, copy: number): void => flow.deliver(flow.body(number), 0, 100, copy);
  const last = flow.published - 1;
  for (let number = 0; number <= last; number++) deliver(number, 0);
  for (let number = 0; number < last; number++) deliver(number, 1);

  t.notOk(flow.finished, 'it waits for the slowest consumer');
  t.throws(() => flow.verify(), /Stream 1: 1000 items were sent and 999 arrived/, 'a lost copy');
  t.throws(() => deliver(last, 0), /Stream 0: item 999 arrived when 1000 was due/, 'a copy in the wrong queue');
  t.throws(() => flow.deliver(flow.body(last).fill(0, 50), 0, 100, 1), /not what was sent/, 'a changed copy');
  deliver(last, 1);
  t.ok(flow.finished);
  t.doesNotThrow(() => flow.verify());
});
