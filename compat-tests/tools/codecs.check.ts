import t from 'tap';
import { useKafka } from '../kafka/test-support/fixture.ts';
import { range } from '../support/target.ts';
import { CommandLineClients } from './clients.ts';

const CODECS = ['gzip', 'snappy', 'lz4', 'zstd'];
const kafka = await useKafka(t);
const tools = new CommandLineClients(kafka.endpoints[0]);

/** Several times the block size of snappy and lz4, and repetitive, since clients send plain what does not shrink. */
const linesFor = (writer: string) => range(1000).map((index) => `${writer} ${index} `.padEnd(200, 'abc'));

for (const codec of CODECS) {
  t.test(`${codec} from kcat and from the console producer`, { timeout: 120_000 }, async (t) => {
    const topic = await kafka.topic(t);
    const [fromKcat, fromJava] = [linesFor('kcat'), linesFor('java')];
    const sent = [...fromKcat, ...fromJava];
    t.equal((await tools.kcat(['-P', '-t', topic, '-z', codec], fromKcat)).stderr, '');
    t.notMatch((await tools.consoleProducer(topic, fromJava, '--compression-codec', codec)).stderr, 'ERROR');

    const consumed = await tools.consoleConsumer(topic, sent.length, '--partition', '0', '--offset', 'earliest');
    t.ok(consumed.lines.join() === sent.join(), 'the console consumer reads both');
    t.ok((await tools.kcatRead(topic, '-X', 'check.crcs=true')).join() === sent.join(), 'kcat reads both');

    // librdkafka silently stops compressing if a broker's version ranges look wrong to it, so check what is stored.
    for (const [writer, offset] of Object.entries({ kcat: 500, java: 1500 })) {
      const { stderr } = await tools.kcat([
        '-C',
        '-t',
        topic,
        '-o',
        String(offset),
        '-c',
        '1',
        '-d',
        'fetch',
        '-X',
        'fetch.message.max.bytes=1',
      ]);
      t.match(stderr, new RegExp(`Enqueue \\d+ message.*, ${codec}\\)`), `the batch from ${writer} is compressed`);
    }

    const timestamps = (await tools.kcatRead(topic, '-f', '%T\\n')).map(Number);
    for (const targetMs of [Number(timestamps[700]), Number(timestamps[1700])]) {
      const expected = timestamps.findIndex((timestamp) => timestamp >= targetMs);
      const { lines } = await tools.kcat(['-Q', '-t', `${topic}:0:${targetMs}`]);
      t.strictSame(lines, [`${topic} [0] offset ${expected}`], 'a lookup by time sees inside the batch');
    }
  });
}
