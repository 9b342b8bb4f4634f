import { DEFAULT_NAMESPACE } from '../../../broker/topics/topics.ts';
import { clusterDenial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { topicByName, withPartition } from '../partitions.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../wire/schema.ts';
import { mergeTopics, type Status, statusOf } from './items.ts';

export const ElectLeaders = defineApi({
  name: 'ElectLeaders',
  key: 43,
  versions: '0-2',
  flexibleVersions: '2+',
  request: {
    electionType: int8('1+'),
    topicPartitions: array('0+', { topic: string('0+'), partitions: array('0+', 'int32') }, { nullable: '0+' }),
    timeoutMs: int32('0+', { default: 60_000 }),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('1+'),
    replicaElectionResults: array('0+', {
      topic: string('0+'),
      partitionResult: array('0+', {
        partitionId: int32('0+'),
        errorCode: int16('0+'),
        errorMessage: string('0+', { nullable: '0+' }),
      }),
    }),
  },
});

const ELECTION_TYPES: readonly number[] = Object.values({ preferred: 0, unclean: 1 });
const UNKNOWN_TYPE = new Refusal(ErrorCode.InvalidRequest, 'there is no such type of election');
/** A partition's one replica is its leader already. */
const NOT_NEEDED: Status = {
  errorCode: ErrorCode.ElectionNotNeeded,
  errorMessage: 'the preferred replica is the leader',
};

export const electLeadersHandler = defineHandler(ElectLeaders, ({ electionType, topicPartitions }, context) => {
  const { broker } = context;
  const denied = clusterDenial(context, 'alter');
  const refusal = denied ?? (ELECTION_TYPES.includes(electionType) ? undefined : UNKNOWN_TYPE);
  // Asked about all topics, Kafka lists each, with only those partitions that needed an election.
  const wanted =
    topicPartitions ??
    (denied ? [] : broker.topics.list(DEFAULT_NAMESPACE)).map(({ name }) => ({ topic: name, partitions: [] }));
  const elect = (topic: string, partition: number): Status => {
    const found = refusal ?? withPartition(topicByName(broker, topic), partition);
    return found instanceof Refusal
      ? statusOf(found, context, { api: ElectLeaders.name, topic, partition })
      : NOT_NEEDED;
  };
  const merged = mergeTopics(wanted.map(({ topic, partitions }) => [topic, partitions]));
  return {
    errorCode: statusOf(refusal, context, { api: ElectLeaders.name }).errorCode,
    replicaElectionResults: merged.map(([topic, partitions]) => ({
      topic,
      partitionResult: partitions.map((partitionId) => ({ partitionId, ...elect(topic, partitionId) })),
    })),
  };
});
