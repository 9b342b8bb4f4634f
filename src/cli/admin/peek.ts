import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import { MAX_MESSAGES } from '../../admin/limits.ts';
import type { Message } from '../../admin/types.ts';
import { paragraphs } from '../output/table.ts';
import { type CommonFlags, type Result, runsOnBroker } from './action.ts';
import { count, positiveCount, timeMs, usageFailure } from './flag-values.ts';
import { type Browse, pagesOf, withWholeValues } from './message-pages.ts';
import { addSourceFlags, type SourceFlags, sourceOf } from './message-source.ts';
import { messageText } from './message-text.ts';
import { onReader } from './reader-kinds.ts';
import { onTopic } from './topics.ts';

const KINDS = ['group', 'queue', 'subscription', 'forwarder'] as const;
const EXAMPLES = `
Examples:
  headrace peek orders --newest
  headrace peek orders --since 2h --text ORD-1042
  headrace peek --group billing --limit 1
  headrace peek --queue orders.dead`;

interface Flags extends SourceFlags, CommonFlags {
  readonly partition?: number;
  readonly offset?: number;
  readonly since?: number;
  readonly key?: string;
  readonly text?: string;
  readonly limit: number;
  readonly newest?: boolean;
}

async function search(browse: Browse, { partition, offset, since, key, text, limit, json }: Flags): Promise<Result> {
  const found: Message[] = [];
  const query = { partition, offset, timeMs: since, key, text, limit };
  for await (const messages of pagesOf(json ? withWholeValues(browse) : browse, query)) {
    found.push(...messages.slice(0, limit - found.length));
    if (found.length === limit) break;
  }
  return { json: found, text: paragraphs(...found.map(messageText)) || 'No messages.' };
}

function peek(client: AdminClient, flags: Flags, topicName: string | undefined): Promise<Result> {
  const { topic, reader } = sourceOf(topicName, flags, KINDS);
  const { newest } = flags;
  if (flags.limit > MAX_MESSAGES) throw usageFailure(`--limit is at most ${MAX_MESSAGES}; headrace consume reads more`);
  if (!reader)
    return onTopic(client, topic, () => search((query) => client.topicMessages(topic, { ...query, newest }), flags));
  if (newest) throw usageFailure('--newest is for a topic alone');
  return onReader(client, reader, () =>
    search((query) => client.backlogMessages(reader, { ...query, topic: topicName }), flags),
  );
}

export function definePeek(command: Command): void {
  addSourceFlags(command, KINDS)
    .option('--partition <number>', 'only in this partition', count)
    .option('--offset <offset>', 'from this offset on', count)
    .option('--since <time>', 'from a time such as 2026-03-01T09:30Z, or an age such as 15m', timeMs)
    .option('--key <key>', 'only those with this key or routing key')
    .option('--text <text>', 'only those with this in their key, value or headers')
    .option('--newest', "a topic's last messages, newest first")
    .option('-n, --limit <count>', 'how many to show', positiveCount, 10)
    .addHelpText('after', EXAMPLES);
  runsOnBroker<Flags, [string | undefined]>(command, peek);
}
