import { z } from 'zod';
import type { BacklogDetail, BacklogId } from '../../../broker/operations/backlog-source.ts';
import type { ShownMessage } from '../../../broker/operations/messages.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { NewMessage } from '../../../broker/operations/publish-target.ts';
import type { BrokerView } from '../../../protocols/handler.ts';
import { counted, quoted } from '../../printable.ts';
import { describeBacklog, sourceOf } from './backlogs.ts';
import { type Command, command, invalid, Name } from './command.ts';
import { BODY, publish, readAll, seedsOf, valueIn, wireMessage } from './messages.ts';
import { Timeout, waitFor } from './waiting.ts';

const Table = z.record(z.string(), z.unknown());
const VirtualHost = Name.default('/');
const QUEUE = { queue: Name, virtualHost: VirtualHost };
const CONTENT = { ...BODY, headers: Table.optional(), properties: Table.optional() };

type Named = z.output<z.ZodObject<typeof QUEUE>>;
type Content = z.output<z.ZodObject<typeof CONTENT>> & { readonly routingKey?: string };

const idOf = ({ queue, virtualHost }: Named): BacklogId => ({ kind: 'queue', scope: virtualHost, name: queue });

function newMessage(content: Content, index: number): NewMessage {
  const { routingKey, headers, json } = content;
  const described = json === undefined ? {} : { contentType: 'application/json' };
  // Persistent, so that what a test has seeded is there after a crash.
  const properties = { deliveryMode: 2, ...described, ...content.properties };
  const key = routingKey === undefined ? null : Buffer.from(routingKey);
  return { key, value: valueIn(content, index), headers: [], attributes: { properties, ...(headers && { headers }) } };
}

function shown(message: ShownMessage): object {
  const { exchange = '', properties = {}, headers = {} } = message.attributes ?? {};
  const routingKey = message.key?.toString() ?? '';
  return { ...wireMessage(message), exchange, routingKey, headers, properties, isHeld: message.isHeld === true };
}

async function messagesIn(view: BrokerView, id: BacklogId): Promise<object[]> {
  await describeBacklog(view, id);
  const source = await sourceOf(view, id);
  return (await readAll((query) => source.peek('broker', id, query))).map(shown);
}

function contentsOf({ messages, unacknowledged, consumers }: BacklogDetail): string {
  const held = unacknowledged ?? 0;
  return `it has ${messages - held} ready and ${held} unacknowledged, and ${counted(consumers, 'consumer')}`;
}

export const queueCommands: Record<string, Command> = {
  'queue/create': command(
    { ...QUEUE, durable: z.boolean().optional(), arguments: Table.optional() },
    (control, { queue, virtualHost, ...settings }) =>
      control.attempt(async (view) => {
        const id = idOf({ queue, virtualHost });
        await (await sourceOf(view, id)).create?.('broker', id, settings);
        return undefined;
      }),
  ),

  'queue/seed': command({ ...QUEUE, messages: seedsOf(CONTENT) }, (control, given) =>
    control.attempt(async (view) => {
      const id = idOf(given);
      await describeBacklog(view, id);
      await publish(view.operations, id, given.messages.map(newMessage));
      return undefined;
    }),
  ),

  'exchange/seed': command(
    {
      exchange: z.string(),
      virtualHost: VirtualHost,
      messages: seedsOf({ ...CONTENT, routingKey: z.string().optional() }),
    },
    (control, { exchange: name, virtualHost: scope, messages }) =>
      control.attempt(async ({ operations }) => {
        const published = await publish(operations, { kind: 'exchange', scope, name }, messages.map(newMessage));
        const lost = published.findIndex(({ isStored }) => !isStored);
        if (lost < 0) return undefined;
        const key = JSON.stringify(messages[lost]?.routingKey ?? '');
        throw new OperationError('not_found', `messages[${lost}]: no queue is bound for the routing key ${key}`);
      }),
  ),

  'queue/messages': command(QUEUE, (control, given) =>
    control.attempt(async (view) => ({ messages: await messagesIn(view, idOf(given)) })),
  ),

  'queue/wait-for-messages': command({ ...QUEUE, count: z.int().min(1), timeout: Timeout }, async (control, given) => {
    const id = idOf(given);
    const goal = `${counted(given.count, 'message')} in the queue ${quoted(id.name)}`;
    let messages: object[] = [];
    await waitFor(control, goal, given.timeout, async () => {
      const detail = await describeBacklog(control.view, id);
      if (detail.messages >= given.count) messages = await messagesIn(control.view, id);
      if (messages.length >= given.count) return [];
      return [
        contentsOf(detail),
        ...(detail.consumers > 0 ? ['what its consumers have acknowledged is not counted'] : []),
      ];
    });
    return { messages };
  }),

  'queue/wait-until-drained': command({ ...QUEUE, timeout: Timeout }, (control, given) =>
    waitFor(control, `the queue ${quoted(given.queue)} to be drained`, given.timeout, async () => {
      const detail = await describeBacklog(control.view, idOf(given));
      if (detail.state === 'stream') throw invalid('a stream keeps what is read, so it is never drained');
      return detail.messages === 0 ? [] : [contentsOf(detail)];
    }),
  ),
};
