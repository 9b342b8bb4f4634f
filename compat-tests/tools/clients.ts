import { kafkaToolCommand } from '../peers/kafka.ts';
import { type Command, runProgram } from '../support/programs.ts';

const TIMEOUT_MS = 60_000;

/** What a command-line client printed: its output as lines, and its complaints. */
export interface Printed {
  lines: string[];
  stderr: string;
}

/** Runs command-line clients with nothing set but the broker's address and the arguments given. */
export class CommandLineClients {
  readonly #endpoint: string;

  constructor(endpoint: string) {
    this.#endpoint = endpoint;
  }

  kcat(args: string[], input: string[] = []): Promise<Printed> {
    return run({ command: 'kcat', args: ['-b', this.#endpoint, ...args] }, input);
  }

  /** Reads from the beginning to the end, unless `args` name another start. */
  async kcatRead(topic: string, ...args: string[]): Promise<string[]> {
    return (await this.kcat(['-C', '-t', topic, '-e', '-q', ...args])).lines;
  }

  consoleProducer(topic: string, input: string[], ...args: string[]): Promise<Printed> {
    return this.#javaTool('ConsoleProducer', ['--topic', topic, ...args], input);
  }

  consoleConsumer(topic: string, count: number, ...args: string[]): Promise<Printed> {
    return this.#javaTool('consumer.ConsoleConsumer', ['--topic', topic, '--max-messages', String(count), ...args]);
  }

  getOffsets(topic: string, time: number | string): Promise<Printed> {
    return this.#javaTool('GetOffsetShell', ['--topic', topic, '--time', String(time)]);
  }

  #javaTool(name: string, args: string[], input: string[] = []): Promise<Printed> {
    const mainClass = `org.apache.kafka.tools.${name}`;
    return run(kafkaToolCommand(mainClass, ['--bootstrap-server', this.#endpoint, ...args]), input);
  }
}

async function run(command: Command, lines: string[]): Promise<Printed> {
  const input = lines.map((line) => `${line}\n`).join('');
  const { stdout, stderr } = await runProgram(command, { input, timeoutMs: TIMEOUT_MS });
  return { lines: stdout === '' ? [] : stdout.replace(/\n$/, '').split('\n'), stderr };
}
