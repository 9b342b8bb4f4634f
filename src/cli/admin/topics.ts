import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import { DEFAULT_PAGE_SIZE } from '../../admin/limits.ts';
import type { TopicDetail, TopicId } from '../../admin/types.ts';
import { counted, quoted } from '../../printable.ts';
import { addSubcommand } from '../command-line.ts';
import { sizeText } from '../output/amounts.ts';
import { aligned, paragraphs, table } from '../output/table.ts';
import {
  allBacklogs,
  allPages,
  askFirst,
  type CommonFlags,
  destroys,
  type Result,
  runsOnBroker,
  suggesting,
} from './action.ts';
import { backlogTable } from './backlog-text.ts';
import { count, type Pair, pairs, positiveCount, repeated, usageFailure } from './flag-values.ts';

interface Flags extends CommonFlags {
  readonly namespace?: string;
  readonly search?: string;
  readonly sizes?: boolean;
  readonly partitions?: number;
  readonly unset?: readonly string[];
  readonly partition?: number;
  readonly before?: number;
}

type TopicWork = (client: AdminClient, flags: Flags, id: TopicId, config?: readonly Pair[]) => Promise<Result>;

export function onTopic<Value>(
  client: AdminClient,
  { name, namespace }: TopicId,
  work: () => Promise<Value>,
): Promise<Value> {
  return suggesting(name, () => allPages((page) => client.topics({ ...page, namespace, sizes: false })), work);
}

async function list(client: AdminClient, { namespace, search, sizes }: Flags): Promise<Result> {
  const { items } = await allPages(
    (page) => client.topics({ ...page, namespace, search, sizes }),
    sizes ? DEFAULT_PAGE_SIZE : undefined,
  );
  const rows = items.map(({ bytes, ...topic }) => [
    topic.name,
    topic.namespace,
    topic.partitionCount,
    topic.messages,
    bytes === null ? null : sizeText(bytes),
  ]);
  return { json: items, text: table(['TOPIC', 'NAMESPACE', 'PARTITIONS', 'MESSAGES', 'SIZE'], rows) || 'No topics.' };
}

async function withReaders(client: AdminClient, id: TopicId) {
  const topic = await client.topic(id);
  const { items, problems } = await allBacklogs(client, { topic: topic.name, namespace: topic.namespace });
  return { topic: { ...topic, readers: items }, problems };
}

const show: TopicWork = async (client, _flags, id) => {
  const { topic, problems } = await withReaders(client, id);
  const partitions = topic.partitions.map((each) => [
    each.partition,
    each.startOffset,
    each.endOffset,
    sizeText(each.bytes),
    each.brokerId,
  ]);
  const configs = Object.entries({ ...topic.defaultConfig, ...topic.config }).map(([name, value]) => [
    name,
    value,
    Object.hasOwn(topic.config, name) ? 'topic' : 'default',
  ]);
  const text = paragraphs(
    aligned([
      ['Topic', topic.name],
      ['Namespace', topic.namespace],
    ]),
    table(['PARTITION', 'START', 'END', 'SIZE', 'BROKER'], partitions),
    table(['CONFIG', 'VALUE', 'FROM'], configs),
    backlogTable(topic.readers) || (problems.length > 0 ? '' : 'It has no readers.'),
  );
  return { json: topic, text, problems };
};

const create: TopicWork = async (client, flags, id, config = []) => {
  const topic = await client.createTopic({
    ...id,
    partitionCount: flags.partitions,
    config: Object.fromEntries(config),
  });
  return {
    json: topic,
    text: `Created the topic ${quoted(id.name)}, with ${counted(topic.partitionCount, 'partition')}.`,
  };
};

const configure: TopicWork = async (client, { partitions, unset = [] }, id, given = []) => {
  const changes = [...given, ...unset.map((name) => [name, null] as const)];
  if (changes.length === 0 && partitions === undefined) throw usageFailure('give NAME=VALUE, --unset or --partitions');
  const topic = await client.updateTopic(id, { partitionCount: partitions, config: Object.fromEntries(changes) });
  return { json: topic, text: `Changed the topic ${quoted(id.name)}.` };
};

function lossOf({ partitions }: TopicDetail, { partition, before = Number.POSITIVE_INFINITY }: Flags): string {
  const chosen = partitions.filter((each) => (partition ?? each.partition) === each.partition);
  const spans = chosen.map(({ startOffset, endOffset }) => Math.max(0, Math.min(endOffset, before) - startOffset));
  return counted(
    spans.reduce((sum, span) => sum + span, 0),
    'record',
  );
}

const purge: TopicWork = async (client, flags, id) => {
  const warning = async (): Promise<string> =>
    `This deletes ${lossOf(await client.topic(id), flags)} of the topic ${quoted(id.name)}, for every reader.`;
  await askFirst(flags, 'purge it', warning);
  const answer = await client.purgeTopic(id, { partition: flags.partition, before: flags.before });
  return { json: answer, text: `Deleted ${counted(answer.purged, 'record')}.` };
};

const remove: TopicWork = async (client, flags, id) => {
  await askFirst(flags, 'delete it', async () => {
    const { topic, problems } = await withReaders(client, id);
    const readers = `${problems.length > 0 ? 'at least ' : ''}${counted(topic.readers.length, 'reader')}`;
    return `This deletes the topic ${quoted(id.name)}, which has ${lossOf(topic, {})} and ${readers}.`;
  });
  await client.deleteTopic(id);
  return { json: { deleted: id.name }, text: `Deleted the topic ${quoted(id.name)}.` };
};

function defineOnTopic(command: Command, work: TopicWork): void {
  command.option('--namespace <name>', "the topic's, if not public/default");
  runsOnBroker<Flags, [string, Pair[]?]>(command, (client, flags, name, config) => {
    const id = { namespace: flags.namespace, name };
    return onTopic(client, id, () => work(client, flags, id, config));
  });
}

export function defineTopics(topics: Command): void {
  const withConfigs = (command: Command): Command =>
    command.argument('[configs...]', "NAME=VALUE under Kafka's names, such as retention.ms=86400000", pairs);
  runsOnBroker(
    addSubcommand(topics, 'list', 'list the topics')
      .option('--namespace <name>', 'only those of this namespace')
      .option('--search <text>', 'only those with this in their names')
      .option('--no-sizes', 'do not measure them, which is quicker'),
    list,
  );
  defineOnTopic(addSubcommand(topics, 'show <topic>', "show a topic's partitions, configs and readers"), show);
  defineOnTopic(
    withConfigs(addSubcommand(topics, 'create <topic>', 'create a topic')).option(
      '--partitions <count>',
      'how many it has',
      positiveCount,
    ),
    create,
  );
  defineOnTopic(
    withConfigs(addSubcommand(topics, 'configure <topic>', 'set configs, or add partitions'))
      .option('--unset <name>', 'return a config to its default; may be repeated', repeated)
      .option('--partitions <count>', 'how many it is to have; keys then move between them', positiveCount),
    configure,
  );
  defineOnTopic(
    destroys(addSubcommand(topics, 'purge <topic>', "delete a topic's records"))
      .option('--partition <number>', 'only in this partition', count)
      .option('--before <offset>', 'only those below this offset', count),
    purge,
  );
  defineOnTopic(destroys(addSubcommand(topics, 'delete <topic>', 'delete a topic')), remove);
}
