import { clusterDenial } from '../authorization.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int16, int32, string } from '../wire/schema.ts';
import { statusOf } from './items.ts';

export const ListPartitionReassignments = defineApi({
  name: 'ListPartitionReassignments',
  key: 46,
  versions: '0',
  flexibleVersions: '0+',
  request: {
    timeoutMs: int32('0+', { default: 60_000 }),
    topics: array(
      '0+',
      { name: string('0+'), partitionIndexes: array('0+', 'int32') },
      { nullable: '0+', default: null },
    ),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+' }),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', {
        partitionIndex: int32('0+'),
        replicas: array('0+', 'int32'),
        addingReplicas: array('0+', 'int32'),
        removingReplicas: array('0+', 'int32'),
      }),
    }),
  },
});

/** A partition changes its owner without a copy of its data, so no reassignment is ever under way. */
export const listPartitionReassignmentsHandler = defineHandler(ListPartitionReassignments, (_, context) => ({
  ...statusOf(clusterDenial(context, 'describe'), context, { api: ListPartitionReassignments.name }),
  topics: [],
}));
