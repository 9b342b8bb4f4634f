import type { Cluster, TopicMetadata } from './client/cluster.ts';
import { CopyFailure, failureOf } from './client/failure.ts';
import { listOffsets } from './client/partitions.ts';
import { describeTopicConfigs } from './client/topics.ts';
import type { ConfigChooser } from './configs.ts';
import { JOURNAL_TOPIC } from './journal-log.ts';
import { admits, matches, type NameFilter } from './name-filter.ts';
import { answered, type CopyRun, giveUp, isSound, soundPartitions, sourceOf, type TopicCopy } from './run.ts';

const INTERNAL_PREFIX = '__';
const MAX_FETCH_BYTES = 4 * 1024 * 1024;

function reasonToSkip(name: string, { isInternal }: TopicMetadata, filter: NameFilter): string | undefined {
  if (isInternal || name === JOURNAL_TOPIC) return 'internal';
  const isNamed = filter.include.some((pattern) => pattern.startsWith(INTERNAL_PREFIX) && matches(pattern, name));
  return name.startsWith(INTERNAL_PREFIX) && !isNamed
    ? 'taken to be internal; name it in --topic to copy it'
    : undefined;
}

function newTopicCopy(name: string, sourceId: string): TopicCopy {
  const configs = new Map<string, string>();
  const rest = { relaxed: new Map(), fetchBytes: MAX_FETCH_BYTES, recordsThisRun: 0 };
  return { name, sourceId, targetId: '', partitions: [], configs, ...rest };
}

function reasonToGiveUp(source: Cluster, { name, sourceId }: TopicCopy): string | undefined {
  const metadata = source.topics.get(name);
  if (!metadata) return 'it was deleted from the source';
  const failure = failureOf(metadata, `describe it on ${source.side}`);
  if (failure) return failure.message;
  return metadata.topicId === sourceId ? undefined : 'it was deleted and created again on the source';
}

/** Adds the source's new topics and partitions to `topics`, and brings their configs up to date. */
export async function discoverTopics(
  run: CopyRun,
  topics: Map<string, TopicCopy>,
  filter: NameFilter,
  chooser: ConfigChooser,
): Promise<void> {
  const { source, findings } = run;
  for (const [name, metadata] of source.topics) {
    if (topics.has(name) || !admits(filter, name)) continue;
    const reason = reasonToSkip(name, metadata, filter);
    if (reason) findings.omit('topic', name, reason);
    else topics.set(name, newTopicCopy(name, metadata.topicId));
  }
  for (const topic of topics.values()) {
    const reason = reasonToGiveUp(source, topic);
    if (reason) giveUp(run, topic, reason);
    const count = isSound(topic) ? (source.topics.get(topic.name)?.partitions.length ?? 0) : 0;
    for (let index = topic.partitions.length; index < count; index++) {
      topic.partitions.push({ topic, index, bounds: { start: 0, stable: 0, end: 0 } });
    }
  }
  const names = [...topics.values()].filter(isSound).map(({ name }) => name);
  for await (const [name, described] of describeTopicConfigs(source, names)) {
    const topic = topics.get(name) as TopicCopy;
    if (described instanceof CopyFailure) {
      giveUp(run, topic, described.message);
      continue;
    }
    topic.configs = await chooser.choose(name, described);
    // With less, a broker would send a large batch for only one partition in each response.
    const largestBatch = Number(described.find((config) => config.name === 'max.message.bytes')?.value);
    topic.fetchBytes = Math.min(MAX_FETCH_BYTES, largestBatch || MAX_FETCH_BYTES);
  }
}

export async function readSourceBounds(run: CopyRun, topics: readonly TopicCopy[]): Promise<void> {
  // In this order, none is below the one before.
  for (const bound of ['start', 'stable', 'end'] as const) {
    const partitions = soundPartitions(topics);
    const outcomes = await listOffsets(run.source, partitions.map(sourceOf), bound);
    for (const [{ bounds }, { offset }] of answered(run, partitions, outcomes)) bounds[bound] = offset;
  }
}
