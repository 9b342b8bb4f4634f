import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import type { BacklogDetail, BacklogId } from '../../admin/types.ts';
import { counted } from '../../printable.ts';
import { addSubcommand } from '../command-line.ts';
import { allBacklogs, askFirst, type CommonFlags, destroys, type Result, runsOnBroker } from './action.ts';
import { backlogTable, detailText, titleOf } from './backlog-text.ts';
import { addChoiceFlags, replay, skip } from './chosen-messages.ts';
import { type Pair, pairs, repeated, typed, usageFailure } from './flag-values.ts';
import {
  DEFAULT_SCOPES,
  type KindName,
  onReader,
  READER_KINDS,
  type ReaderKind,
  readerId,
  type ScopeFlags,
} from './reader-kinds.ts';
import { addSeekFlags, seek } from './seek.ts';

type Flags = CommonFlags & ScopeFlags;
type Work<Own, Rest> = (client: AdminClient, flags: Flags & Own, id: BacklogId, rest: Rest) => Promise<Result>;

const show: Work<object, undefined> = async (client, _flags, id) => {
  const detail = await client.backlog(id);
  return { json: detail, text: detailText(detail) };
};

const create: Work<object, Pair[]> = async (client, _flags, id, settings) => {
  await client.createBacklog(id, typed(settings));
  return { json: { created: id }, text: `Created ${titleOf(id)}.` };
};

const configure: Work<{ unset?: string[] }, Pair[]> = async (client, { unset = [] }, id, given) => {
  const settings = { ...typed(given), ...Object.fromEntries(unset.map((name) => [name, null])) };
  if (Object.keys(settings).length === 0) throw usageFailure('give NAME=VALUE or --unset');
  await client.configureBacklog(id, settings);
  return { json: { changed: id }, text: `Changed ${titleOf(id)}.` };
};

const purge: Work<{ force?: boolean }, undefined> = async (client, flags, id) => {
  const { force } = flags;
  await askFirst(flags, 'purge it', async () => {
    const { purged } = await client.purge(id, { force, dryRun: true });
    return `This gives up ${counted(purged, 'message')} of ${titleOf(id)}.`;
  });
  const answer = await client.purge(id, { force });
  return { json: answer, text: `Gave up ${counted(answer.purged, 'message')}.` };
};

const remove: Work<object, undefined> = async (client, flags, id) => {
  await askFirst(flags, 'delete it', async () => {
    const { messages, consumers } = await client.backlog(id);
    return `This deletes ${titleOf(id)}, which has ${counted(messages, 'message')} waiting and ${counted(consumers, 'consumer')}.`;
  });
  await client.deleteBacklog(id);
  return { json: { deleted: id }, text: `Deleted ${titleOf(id)}.` };
};

function defineList(parent: Command, kind: KindName): void {
  const { scopeFlag }: ReaderKind = READER_KINDS[kind];
  const command = addSubcommand(parent, 'list', `list the ${kind}s, with their backlogs`)
    .option('--topic <name>', 'only the readers of this topic')
    .option('--search <text>', 'only those with this in their names');
  if (scopeFlag) command.option(`--${scopeFlag} <name>`, 'only those in this one');
  runsOnBroker<ScopeFlags & { search?: string }>(command, async (client, { topic, search, ...flags }) => {
    const scope = scopeFlag && flags[scopeFlag];
    const { items, problems } = await allBacklogs(client, { kind, scope, topic, search });
    return { json: items, text: backlogTable(items) || `No ${kind}s.`, problems };
  });
}

/** `headrace groups`, `queues`, `subscriptions` or `forwarders`, which differ only in what can be done to them. */
export function defineReaders(parent: Command, kind: KindName): void {
  const { scopeFlag, actions, settings }: ReaderKind = READER_KINDS[kind];
  const add = (action: string, description: string): Command => {
    const command = addSubcommand(parent, `${action} <${kind}>`, description);
    if (scopeFlag) command.option(`--${scopeFlag} <name>`, `where it is (default: ${DEFAULT_SCOPES[scopeFlag]})`);
    if (kind === 'subscription') command.requiredOption('--topic <name>', 'the topic that it reads');
    if (kind === 'group' && ['seek', 'skip', 'purge'].includes(action)) {
      command.option('--force', 'even if it has members, which are made to rejoin');
    }
    return command;
  };
  const define = <Own extends object, Rest>(command: Command, work: Work<Own, Rest>): void =>
    runsOnBroker<Flags & Own, [string, Rest]>(command, (client, flags, name, rest) => {
      const id = readerId(kind, name, flags);
      const run = (): Promise<Result> => work(client, flags, id, rest);
      return command.name() === 'create' ? run() : onReader(client, id, run);
    });
  const definitions: Record<BacklogDetail['actions'][number], () => void> = {
    create: () =>
      define(add('create', `create a ${kind}`).argument('[settings...]', `such as ${settings}`, pairs), create),
    configure: () => {
      const command = add('configure', `change a ${kind}, through a policy of its own`)
        .argument('[settings...]', 'such as message-ttl=60000 dead-letter-exchange=dead', pairs)
        .option('--unset <name>', 'remove one; may be repeated', repeated);
      define(command, configure);
    },
    seek: () => define(addSeekFlags(add('seek', 'move its place in a topic, back or forward'), kind), seek),
    skip: () => define(addChoiceFlags(add('skip', 'give up chosen messages')), skip),
    replay: () => {
      const command = add('replay', 'put chosen dead letters back in the queues where they died');
      define(addChoiceFlags(command).option('--to <queue>', 'in this queue instead'), replay);
    },
    purge: () => define(destroys(add('purge', 'give up all that waits')), purge),
    delete: () => define(destroys(add('delete', `delete a ${kind}`)), remove),
  };
  defineList(parent, kind);
  define(add('show', `show a ${kind}'s backlog, places and consumers`), show);
  for (const action of actions) definitions[action]();
}
