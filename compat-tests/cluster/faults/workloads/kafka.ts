import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { buildPythonWith } from '../../../clients/toolchains.ts';
import type { Command } from '../../../support/programs.ts';
import { firstFailure, PARTITIONS, type StartWorkload } from './workload.ts';

const SOURCE_DIR = fileURLToPath(new URL('../python', import.meta.url));

export function installKafkaClients(): Promise<Command> {
  return buildPythonWith('requirements.txt', SOURCE_DIR);
}

/** librdkafka, because kafkajs numbers a batch afresh when it sends it again, and so makes duplicates of its own. */
export function kafkaWorkload(kind: 'idempotent' | 'transactional'): StartWorkload {
  return async (topic, { kafka, start, seed, record }) => {
    const { command, args } = await installKafkaClients();
    const child = spawn(command, [...args, kind, kafka.join(), topic, `${PARTITIONS}`, start, `${seed}`], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    createInterface(child.stdout).on('line', (line) => record(JSON.parse(line)));
    const closed = once(child, 'close');
    const succeeded = closed.then(([code, signal]) => {
      if (code !== 0) throw new Error(`The clients of ${topic} ended with ${signal ?? `code ${code}`}`);
    });
    return {
      failed: firstFailure([succeeded]),
      finish: () => {
        child.stdin.end();
        return succeeded;
      },
      abandon: async () => {
        child.kill('SIGKILL');
        await closed;
      },
    };
  };
}
