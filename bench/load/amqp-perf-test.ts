import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { installPerfTest, perfTestCommand } from '../../compat-tests/peers/perf-test.ts';
import type { Work, Workload } from '../workload.ts';
import { CONFIRM_WINDOW, PREFETCH } from './amqp-flow.ts';
import { DELIVERIES_PER_ACK } from './amqp-wire.ts';
import { type AmqpShape, expectEmpty, withQueues } from './amqp-workloads.ts';
import { ArrivalError } from './arrivals.ts';

/** Only a run for a count shows that everything arrived, so `--seconds` is turned into one at about the slower rate. */
const MESSAGES_PER_SECOND = 25_000;
const EXCHANGE = 'amq.direct';

/** RabbitMQ's own PerfTest, with one publisher, one queue, one consumer and the raw generator's limits. */
export function amqpPerfTest({ messageBytes }: Pick<AmqpShape, 'messageBytes'>): Workload {
  return async (run) => {
    await installPerfTest();
    const wanted = Math.min(run.limits.seconds * MESSAGES_PER_SECOND, run.limits.maxBytes / messageBytes);
    // The tool sends no ack for a last group that is not full.
    const messages = Math.ceil(wanted / DELIVERIES_PER_ACK) * DELIVERIES_PER_ACK;
    return withQueues(run, 1, async (queues, channel) => {
      const queue = queues[0] as string;
      await channel.bindQueue(queue, EXCHANGE, queue);
      const flags = {
        uri: run.endpoint,
        exchange: EXCHANGE,
        'routing-key': queue,
        queue,
        size: messageBytes,
        flag: 'persistent',
        confirm: CONFIRM_WINDOW,
        qos: PREFETCH,
        'multi-ack-every': DELIVERIES_PER_ACK,
        pmessages: messages,
        cmessages: messages,
      };
      const toolArgs = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, String(value)]);
      const { command, args } = perfTestCommand([...toolArgs, '--predeclared', '--skip-binding-queues']);
      const sample = await run.measure(async () => {
        const options = { signal: run.signal, killSignal: 'SIGKILL' } as const;
        const { stdout, stderr } = await promisify(execFile)(command, args, options);
        return workReportedIn(stdout + stderr, messages);
      });
      await expectEmpty(queues, channel);
      return sample;
    });
  };
}

/** The tool keeps no copy of what it sent. Its consumer counts, and says so when it has had as many as were published. */
export function workReportedIn(output: string, messages: number): Work {
  const rate = Number(/receiving rate avg: (\d+) msg\/s/.exec(output)?.[1]);
  if (!/^test stopped \(.*Consumer reached message limit/m.test(output) || !(rate > 0)) {
    throw new ArrivalError(`PerfTest did not receive its ${messages} messages\n${output}`);
  }
  return { messages, reportedSeconds: messages / rate };
}
