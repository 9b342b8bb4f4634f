import { z } from 'zod';
import type { ShownMessage } from '../../../broker/operations/messages.ts';
import type { NewMessage } from '../../../broker/operations/publish-target.ts';
import { DEFAULT_NAMESPACE, type Topic, TopicError } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../../protocols/handler.ts';
import { counted, quoted } from '../../printable.ts';
import { missing } from './backlogs.ts';
import { type Command, command, invalid, Name, suggestion } from './command.ts';
import { BODY, Bytes, publish, readAll, seedsOf, valueIn, wireBytes, wireMessage } from './messages.ts';
import { Timeout, waitFor } from './waiting.ts';

const TOPIC = { topic: Name, namespace: Name.default(DEFAULT_NAMESPACE) };
const RECORD = {
  ...BODY,
  key: Bytes.optional(),
  headers: z.record(z.string(), Bytes).optional(),
  partition: z.int().min(0).optional(),
  timestampMs: z.int().min(0).optional(),
};
const Config = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String));

function topicNamed({ topics }: BrokerView, { topic, namespace }: z.output<z.ZodObject<typeof TOPIC>>): Topic {
  const found = topics.get(topic, namespace);
  if (found) return found;
  const known = topics.list(namespace).map(({ name }) => name);
  throw missing('topic', topic, known);
}

/** A test would otherwise go on as if a misspelt config were in force. */
function checkConfigNames(config: object, known: readonly string[]): void {
  const unknown = Object.keys(config).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw invalid(`config: ${quoted(unknown)} would have no effect${suggestion(unknown, known)}`);
}

function newMessage(record: z.output<z.ZodObject<typeof RECORD>>, index: number): NewMessage {
  const { key = null, partition, timestampMs } = record;
  const headers = Object.entries(record.headers ?? {}).map(([name, value]) => ({ name, value }));
  return { key, value: valueIn(record, index), headers, partition, timestampMs };
}

function shown(message: ShownMessage): object {
  const { key, partition, offset } = message;
  const headers = Object.fromEntries(message.headers.map(({ name, value }) => [name, wireBytes(value)]));
  return { ...wireMessage(message), key: wireBytes(key), headers, partition, offset };
}

async function messagesIn({ operations }: BrokerView, topic: Topic): Promise<object[]> {
  const topics = await operations.topics();
  const messages = await readAll((query) => topics.browseTopic(topic, query));
  return messages.sort((a, b) => (a.partition ?? 0) - (b.partition ?? 0) || a.offset - b.offset).map(shown);
}

export const topicCommands: Record<string, Command> = {
  'topic/create': command(
    { ...TOPIC, partitions: z.int().optional(), config: Config.default({}) },
    (control, { topic: name, namespace, partitions, config }) =>
      control.attempt(async ({ topics }) => {
        checkConfigNames(config, [...topics.defaultConfig.keys()]);
        await topics.create({ name, namespace, partitionCount: partitions, config: new Map(Object.entries(config)) });
        return undefined;
      }),
  ),

  'topic/seed': command({ ...TOPIC, messages: seedsOf(RECORD) }, (control, { topic: name, namespace, messages }) =>
    control.attempt(async ({ topics, operations }) => {
      const records = messages.map(newMessage);
      if (!topics.get(name, namespace)) {
        await topics.create({ name, namespace }).catch((error: unknown) => {
          if (!(error instanceof TopicError && error.code === 'EXISTS')) throw error;
        });
      }
      const published = await publish(operations, { kind: 'topic', scope: namespace, name }, records);
      return { positions: published.map(({ partition, offset }) => ({ partition, offset })) };
    }),
  ),

  'topic/messages': command(TOPIC, (control, given) =>
    control.attempt(async (view) => ({ messages: await messagesIn(view, topicNamed(view, given)) })),
  ),

  'topic/wait-for-messages': command({ ...TOPIC, count: z.int().min(1), timeout: Timeout }, async (control, given) => {
    const goal = `${counted(given.count, 'message')} in the topic ${quoted(given.topic)}`;
    let messages: object[] = [];
    await waitFor(control, goal, given.timeout, async () => {
      const { view } = control;
      const topic = topicNamed(view, given);
      const topics = await view.operations.topics();
      const partitions = await topics.partitions([topic]);
      const lags = await topics.lags(
        partitions.map(({ partition, startOffset }) => ({ topic, partition, offset: startOffset })),
      );
      const count = lags.reduce((sum, lag) => sum + lag.messages, 0);
      if (count >= given.count) messages = await messagesIn(view, topic);
      if (messages.length >= given.count) return [];
      const undecided = partitions.filter(({ stableOffset, endOffset }) => stableOffset < endOffset);
      return [
        `it has ${count >= given.count ? messages.length : count}`,
        ...undecided.map(
          ({ partition, stableOffset }) => `partition ${partition} has an open transaction from offset ${stableOffset}`,
        ),
      ];
    });
    return { messages };
  }),
};
