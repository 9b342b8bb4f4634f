import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { interceptedKafka } from '../../../protocols/kafka/test-support/intercepted-kafka.ts';
import { batchOf } from '../../../protocols/kafka/test-support/kafka-fixture.ts';
import { eventually } from '../../support/eventually.ts';
import { buildJavaWith, buildPythonWith } from '../toolchains.ts';

t.setTimeout(600_000);
const here = fileURLToPath(new URL('.', import.meta.url));
const java = await buildJavaWith('../kafka/java/pom.xml', ['StuckConsumer.java'], here, t.testdir());
const programs = {
  Java: { ...java, args: [...java.args, 'StuckConsumer'] },
  librdkafka: await buildPythonWith('../kafka/python/requirements.txt', here),
};

for (const [client, { command, args }] of Object.entries(programs)) {
  for (const protocol of ['classic', 'consumer']) {
    await t.test(`${client}, with the ${protocol} protocol`, { timeout: 120_000 }, async (t) => {
      const kafka = await interceptedKafka(t);
      const session = await kafka.session();
      const topic = await session.createTopic();
      const source = await kafka.view.operations.backlogs.get('group');
      const id = { kind: 'group', scope: 'public/default', name: topic.name };
      const group = () => source.describe('broker', id);
      const committed = (offset) =>
        eventually(async () => (await group()).positions[0].offset === offset, `a commit of ${offset}`);
      const fetching = () =>
        eventually(async () => (await kafka.controls.notFetching(id.name)).length === 0, 'fetches');

      const child = spawn(command, [...args, kafka.endpoint, topic.name, protocol], {
        stdio: ['ignore', 'pipe', 'ignore'],
      });
      t.teardown(() => void child.kill('SIGKILL'));
      const read = [];
      createInterface({ input: child.stdout }).on('line', (line) => read.push(line));
      await fetching();
      await session.produce(topic, batchOf('a', 'b', 'poison', 'c'));
      await committed(2);
      t.strictSame(read, ['a', 'b'], 'it starts at the end, and misses nothing that was sent once it was fetching');

      await source.skip('broker', id, [`${topic.name}:0:2`], { force: true });
      await eventually(() => read.includes('c'), 'the record after the poison');
      await committed(4);
      t.strictSame(read, ['a', 'b', 'c'], 'a forced skip frees it');

      await source.seek('broker', id, [{ to: { offset: 1 } }], { force: true });
      await committed(2);
      t.strictSame(read, ['a', 'b', 'c', 'b'], 'a forced move sends it back');

      const { generation } = (await group()).attributes;
      await kafka.controls.rebalance(id.name);
      await fetching();
      t.ok((await group()).attributes.generation > generation, 'it rejoins when asked');

      child.kill('SIGKILL');
      await eventually(
        async () => (await group()).consumers === 0,
        'the member to go, well within its session of 45 s',
      );
    });
  }
}
