import { Client } from '../../src/client/index.ts';
import { format, withChannel } from '../capacity/scenario.ts';
import { measureLifeCycle, type Population } from './life-cycle.ts';
import type { GrowthScenario } from './scenario.ts';
import { type OpenSender, openAmqpSender, openKafkaSender, openNativeSender, type Sender } from './senders.ts';
import { SentBodies } from './sent-bodies.ts';
import { sideBySide } from './side-by-side.ts';

const TOPIC = 'connections';
const PROTOCOLS = [openKafkaSender, openAmqpSender, openNativeSender];
/** Well within a listener's backlog. */
const AT_ONCE = 100;

async function* storedBodies(nativeUrl: string, count: number): AsyncGenerator<Buffer> {
  const client = new Client(nativeUrl);
  try {
    const reader = await client.createReader({ topic: TOPIC, start: 'earliest' });
    for (let read = 0; read < count || (await reader.hasNext()); read++) {
      yield (await reader.receive({ timeoutMs: 30_000 })).value;
    }
  } finally {
    await client.close();
  }
}

export const connections: GrowthScenario = {
  name: 'connections',
  fullSize: 10_000,
  title: 'Connections, a third each of Kafka, AMQP and native',
  sizeTitle: (size) => `${format(size)} connections`,
  run(subject, size, note, options) {
    const senders: Sender[] = [];
    const sent = new SentBodies();
    const openAndSend = async (open: OpenSender): Promise<Sender> => {
      const sender = await open(subject.life.endpoints, TOPIC);
      sent.add(await sender.send());
      return sender;
    };
    const population: Population = {
      connections: size,
      growsRoutines: true,
      async build() {
        const joined = { durable: true, arguments: { 'x-topic': TOPIC } };
        await withChannel(subject.life.url, (channel) => channel.assertQueue(TOPIC, joined));
        await sideBySide(size, AT_ONCE, async (index) => {
          senders.push(await openAndSend(PROTOCOLS[index % PROTOCOLS.length] as OpenSender));
        });
      },
      use: () =>
        sideBySide(size, AT_ONCE, async (index) => {
          const sender = senders[index] as Sender;
          sent.add(await sender.send());
          await sender.close();
        }),
      sendOne: async () => (await openAndSend(openKafkaSender)).close(),
      check: () => sent.verify(storedBodies(subject.life.endpoints.native, sent.count)),
    };
    return measureLifeCycle(subject, population, note, options);
  },
};
