import { mapInWaves } from '../../../protocols/kafka/admin/items.ts';
import { asOutcome } from './client/failure.ts';
import { newProducer } from './client/producer.ts';
import { createTopic, growTopic, listedTopic } from './client/topics.ts';
import { applyConfigs, textOf } from './configs.ts';
import { type CopyRun, giveUp, isSound, soundPartitions, type TopicCopy } from './run.ts';
import { START_AFRESH, settle } from './settle.ts';

function objectionTo({ source, target, journal }: CopyRun, topic: TopicCopy): string | undefined {
  const existing = target.topics.get(topic.name);
  if (topic.targetId && topic.targetId !== existing?.topicId) return 'it was deleted from Headrace during the copy';
  if (!existing) return undefined;
  const origin = journal.originOf(existing.topicId);
  if (origin && origin.clusterId !== source.id) return `Headrace has a copy of it from the cluster ${origin.clusterId}`;
  if (origin && origin.topicId !== topic.sourceId) {
    return `it was deleted and created again on the source since the last run; ${START_AFRESH}`;
  }
  const [has, needs] = [existing.partitions.length, topic.partitions.length];
  if (has <= needs) return undefined;
  return `it has ${has} partitions in Headrace and ${needs} in the source, so keys would move; ${START_AFRESH}`;
}

/** Gives up on each topic that the target has and that is neither empty nor our copy. Changes nothing there. */
export async function checkTargetTopics(run: CopyRun, topics: readonly TopicCopy[]): Promise<void> {
  const { target } = run;
  for (const topic of topics.filter(isSound)) {
    const objection = objectionTo(run, topic);
    if (objection) giveUp(run, topic, objection);
    else topic.targetId = target.topics.get(topic.name)?.topicId ?? '';
  }
  const existing = soundPartitions(topics).filter(
    ({ topic, index }) => target.topics.get(topic.name)?.partitions[index],
  );
  await settle(run, existing);
}

/** Creates or grows the topics, claims them in the journal, and gives them the source's configs. */
export async function prepareTargetTopics(run: CopyRun, topics: readonly TopicCopy[]): Promise<void> {
  const { source, target, journal } = run;
  const lacking = topics
    .filter(isSound)
    .filter(({ name, partitions }) => target.topics.get(name)?.partitions.length !== partitions.length);
  await mapInWaves(lacking, async (topic) => {
    const { name, partitions, configs, targetId } = topic;
    try {
      if (targetId) await growTopic(target, name, partitions.length);
      else if ((await createTopic(target, { name, partitionCount: partitions.length, configs })).size > 0) {
        topic.appliedConfigs = textOf(configs);
      }
    } catch (error) {
      giveUp(run, topic, asOutcome(error).message);
    }
  });
  if (lacking.length > 0) await target.retrying(() => target.refresh());
  for (const { name, partitions } of lacking.filter(isSound)) await listedTopic(target, name, partitions.length);
  // Someone else may have been quicker to create one.
  await checkTargetTopics(run, lacking);

  const unclaimed = topics.filter((topic) => isSound(topic) && !journal.originOf(topic.targetId));
  if (unclaimed.length > 0) {
    const { producerId } = await newProducer(target);
    await journal.saveOrigins(
      unclaimed.map(({ targetId, sourceId }) => [targetId, { clusterId: source.id, topicId: sourceId, producerId }]),
    );
  }
  await applyConfigs(run, topics.filter(isSound));
}
