import t from 'tap';
import { workReportedIn } from './amqp-perf-test.ts';

const output = (reasons: string): string => `test stopped (${reasons})
id: test-1, sending rate avg: 900 msg/s
id: test-1, receiving rate avg: 500 msg/s
`;

t.test('a PerfTest run counts only if its consumer had every message', async (t) => {
  const complete = output('Producer reached message limit, Consumer reached message limit');
  t.same(workReportedIn(complete, 1000), { messages: 1000, reportedSeconds: 2 });
  t.throws(() => workReportedIn(output('Producer reached message limit'), 1000), /did not receive its 1000/);
  t.throws(() => workReportedIn(complete.replace('500', '0'), 1000), /did not receive/);
});
