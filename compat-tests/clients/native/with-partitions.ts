// Usage: with-partitions.ts PROGRAM [ARGUMENT...]. Pulsar's clients cannot create a partitioned topic, so the program
// gets a second broker, named by PARTITIONED_URL, whose topics all have three partitions.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { startBroker } from '../../../src/index.ts';

/** Within the runner's limit, since the signal with which the runner ends this process would not reach the program. */
const TIMEOUT_MS = 4 * 60_000;

const [command = '', ...args] = process.argv.slice(2);
const broker = await startBroker({ defaultPartitions: 3, nativeKeySplit: 'ranges', logLevel: 'silent' });
try {
  const env = { ...process.env, PARTITIONED_URL: broker.endpoints.native };
  const program = spawn(command, args, { env, stdio: 'inherit', timeout: TIMEOUT_MS, killSignal: 'SIGKILL' });
  const [code] = await once(program, 'exit');
  process.exitCode = code ?? 1;
} finally {
  await broker.stop();
}
