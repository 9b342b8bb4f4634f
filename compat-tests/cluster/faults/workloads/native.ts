import { setTimeout as delay } from 'node:timers/promises';
import { Client, codecs, type Message } from '../../../../src/client/index.ts';
import type { Read } from '../history.ts';
import { firstFailure, MAX_UNANSWERED, PARTITIONS, type StartWorkload, WRITE_INTERVAL_MS } from './workload.ts';

/** Short, so that the client leaves a broker that has stopped answering. */
const TIMEOUTS = { keepAliveMs: 1500, requestTimeoutMs: 5000 };
const codec = codecs.text;

/** Two deduplicated producers, which send a message again until it is acknowledged, and a durable subscription. */
export const nativeWorkload: StartWorkload = async (topic, { native, start, record }) => {
  const client = new Client(native, TIMEOUTS);
  const stopping = new AbortController();
  const recordRead = (process: string, { id, value }: Message<string>, via: Read['via']): void =>
    record({ f: 'read', type: 'ok', process, stream: `${topic}/${id.partition}`, value, offset: id.offset, via });

  const produce = async (process: string): Promise<void> => {
    const routing = (key: unknown): number => Number(key);
    const producer = await client.createProducer({ topic, name: process, codec, routing, sendTimeoutMs: 0 });
    let unanswered = 0;
    for (let number = 0; !stopping.signal.aborted; number++) {
      await delay(WRITE_INTERVAL_MS);
      if (unanswered >= MAX_UNANSWERED) continue;
      const [key, value] = [`${number % PARTITIONS}`, `${process}:${number}`];
      const write = { f: 'write', process, stream: `${topic}/${key}`, value } as const;
      record({ ...write, type: 'invoke' });
      unanswered++;
      void producer
        .send(value, { key })
        .then(
          ({ offset }) => record({ ...write, type: 'ok', offset }),
          () => record({ ...write, type: 'unknown' }),
        )
        .finally(() => unanswered--);
    }
    await producer.flush();
  };

  const consume = async (): Promise<void> => {
    const consumer = await client.subscribe({ topic, subscription: 'faults', start, codec });
    for await (const message of consumer) {
      recordRead(`${topic}-consumer`, message, 'subscription');
      consumer.ack(message).catch(() => {});
    }
  };

  const producers = ['a', 'b'].map((letter) => produce(`${topic}-${letter}`));
  return {
    failed: firstFailure([...producers, consume()]),
    finish: async () => {
      stopping.abort();
      await Promise.all(producers);
      const reader = await client.createReader({ topic, codec });
      while (await reader.hasNext()) recordRead('last', await reader.receive(), 'last');
      await client.close();
    },
    abandon: async () => {
      stopping.abort();
      // Closing waits for answers, which a cluster that is stuck will never give.
      client.close().catch(() => {});
    },
  };
};
