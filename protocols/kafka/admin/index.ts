import { createAclsHandler } from '../acls/create-acls.ts';
import { deleteAclsHandler } from '../acls/delete-acls.ts';
import { describeAclsHandler } from '../acls/describe-acls.ts';
import type { RequestHandler } from '../request-handler.ts';
import { alterUserScramCredentialsHandler } from '../sasl/alter-user-scram-credentials.ts';
import { describeUserScramCredentialsHandler } from '../sasl/describe-user-scram-credentials.ts';
import { alterConfigsHandler } from './alter-configs.ts';
import { createPartitionsHandler } from './create-partitions.ts';
import { deleteRecordsHandler } from './delete-records.ts';
import { describeClientQuotasHandler } from './describe-client-quotas.ts';
import { describeClusterHandler } from './describe-cluster.ts';
import { describeConfigsHandler } from './describe-configs.ts';
import { describeLogDirsHandler } from './describe-log-dirs.ts';
import { describeProducersHandler } from './describe-producers.ts';
import { describeTopicPartitionsHandler } from './describe-topic-partitions.ts';
import { electLeadersHandler } from './elect-leaders.ts';
import { incrementalAlterConfigsHandler } from './incremental-alter-configs.ts';
import { listConfigResourcesHandler } from './list-config-resources.ts';
import { listPartitionReassignmentsHandler } from './list-partition-reassignments.ts';

export const adminHandlers: readonly RequestHandler[] = [
  alterConfigsHandler,
  alterUserScramCredentialsHandler,
  createAclsHandler,
  createPartitionsHandler,
  deleteAclsHandler,
  deleteRecordsHandler,
  describeAclsHandler,
  describeClientQuotasHandler,
  describeClusterHandler,
  describeConfigsHandler,
  describeLogDirsHandler,
  describeProducersHandler,
  describeTopicPartitionsHandler,
  describeUserScramCredentialsHandler,
  electLeadersHandler,
  incrementalAlterConfigsHandler,
  listConfigResourcesHandler,
  listPartitionReassignmentsHandler,
];
