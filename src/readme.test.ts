import { readFileSync } from 'node:fs';
import t from 'tap';
import { runProgram } from '../compat-tests/support/programs.ts';
import { startBroker } from './index.ts';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');

t.test("the README's examples print what they sent, and end by themselves", async (t) => {
  const broker = await startBroker({ dataDir: t.testdir(), kafkaInitialRebalanceDelay: 0 });
  const examples = [...read('../README.md').matchAll(/```js\n(.*?)```/gs)].map(([, code]) =>
    code
      .replace('127.0.0.1:9092', broker.endpoints.kafka)
      .replace('amqp://127.0.0.1:5672', broker.endpoints.amqp)
      .replace("'headrace'", JSON.stringify(import.meta.resolve('./index.ts'))),
  );
  const run = (code) =>
    runProgram({ command: process.execPath, args: ['--import=tsx', '--input-type=module', '-e', code] });
  const outputs = await Promise.all(examples.map(run)).finally(() => broker.stop());
  t.match(outputs, [{ stdout: /^hello from amqplib$/m }, { stdout: /amqp:\/\/127/ }]);
});
