import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import type { BacklogsQuery } from '../../admin/types.ts';
import { counted } from '../../printable.ts';
import { ageText } from '../output/amounts.ts';
import { allBacklogs, type Result, runsOnBroker } from './action.ts';
import { backlogTable } from './backlog-text.ts';
import { count, durationMs } from './flag-values.ts';

const SORT_KEYS = { oldest: 'seconds', messages: 'messages', holds: 'heldBytes', name: 'name' } as const;

interface Flags extends Pick<BacklogsQuery, 'kind' | 'topic' | 'search'> {
  readonly sort: keyof typeof SORT_KEYS;
  readonly all?: boolean;
  readonly maxAge?: number;
  readonly maxMessages?: number;
}

async function showBacklog(client: AdminClient, flags: Flags): Promise<Result> {
  const { kind, topic, search, maxAge = Number.POSITIVE_INFINITY, maxMessages = Number.POSITIVE_INFINITY } = flags;
  const { items, problems } = await allBacklogs(client, { kind, topic, search });
  const behind = items.filter(({ messages, isRetention }) => messages > 0 && !isRetention);
  const shown = flags.all ? [...items] : behind;
  const key = SORT_KEYS[flags.sort];
  if (key !== 'name') shown.sort((a, b) => b[key] - a[key]);

  const late = behind.filter(({ seconds }) => seconds * 1000 > maxAge).length;
  const long = behind.filter(({ messages }) => messages > maxMessages).length;
  const hidden = items.length - shown.length;
  const footer = hidden > 0 ? `${counted(hidden, 'reader')} with nothing waiting; --all shows them.` : '';
  return {
    json: shown,
    text:
      [backlogTable(shown), footer].filter(Boolean).join('\n') ||
      'No group, queue, subscription or forwarder was found.',
    problems: [
      ...problems,
      ...(late > 0 ? [`${counted(late, 'reader')} more than ${ageText(maxAge / 1000)} behind`] : []),
      ...(long > 0 ? [`${counted(long, 'reader')} with more than ${counted(maxMessages, 'message')}`] : []),
    ],
  };
}

export function defineBacklog(command: Command): void {
  command
    .option('--kind <kind>', 'only group, queue, subscription or forwarder')
    .option('--topic <name>', 'only the readers of this topic')
    .option('--search <text>', 'only those with this in their names')
    .addOption(
      command.createOption('--sort <column>', 'what comes first').choices(Object.keys(SORT_KEYS)).default('oldest'),
    )
    .option('--all', 'also those with nothing waiting')
    .option('--max-age <duration>', 'exit with 3 if a message has waited longer', durationMs)
    .option('--max-messages <count>', 'exit with 3 if a reader has more waiting', count)
    .addHelpText('after', '\nHOLDS is the disk that would be freed but for that reader.');
  runsOnBroker(command, showBacklog);
}
