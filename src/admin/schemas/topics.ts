import { z } from 'zod';
import { Count, Name, PageQuery, sortedBy } from './common.ts';
import { MessageQuery } from './messages.ts';

/** What a native client can name. */
const NAMESPACE_NAME = /^[\w=:.-]{1,128}\/[\w=:.-]{1,128}$/;

const PartitionCount = z.int().min(1);
const Config = z.record(z.string(), z.string());
const ConfigValue = z.union([Name, z.number()], 'must be a string or a number, and a string if it is over 2^53');

export const Topic = z
  .object({
    namespace: z.string(),
    name: z.string(),
    partitionCount: Count,
    messages: Count.nullable().describe('Offsets in use, with markers and compaction gaps. Null if not measured.'),
    bytes: Count.nullable(),
  })
  .meta({ id: 'Topic' });

export const Partition = z.object({
  partition: Count,
  startOffset: Count,
  endOffset: Count,
  bytes: Count,
  brokerId: z.int().describe('Its owner'),
});

export const TopicDetail = Topic.extend({
  id: z.string(),
  config: Config.describe(
    "What is set on this topic, under Kafka's names. Empty for a caller who may not see configs.",
  ),
  defaultConfig: Config.describe('What applies otherwise'),
  partitions: z.array(Partition),
  actions: z
    .array(z.enum(['browse', 'publish', 'configure', 'grow', 'purge', 'delete']))
    .describe('What the caller may do'),
}).meta({ id: 'TopicDetail' });

export const TopicsQuery = PageQuery.extend({
  namespace: Name.optional(),
  sizes: z.boolean().default(true).describe('Whether to measure `messages` and `bytes`'),
  ...sortedBy('name', 'namespace', 'partitionCount'),
});

export const NewTopic = z.strictObject({
  name: Name,
  namespace: z
    .string()
    .regex(NAMESPACE_NAME, 'must be TENANT/NAME, each of 1 to 128 ASCII letters, digits, _, -, =, : or .')
    .optional()
    .describe("By default Kafka's, `public/default`"),
  partitionCount: PartitionCount.optional(),
  config: z.record(Name, ConfigValue).default({}),
});

export const TopicChange = z.strictObject({
  partitionCount: PartitionCount.optional().describe('No fewer than it has'),
  config: z.record(Name, ConfigValue.nullable()).optional().describe('Merged into what is set. Null removes one.'),
});

export const TopicPurge = z.strictObject({
  partition: Count.optional().describe('By default all'),
  before: Count.optional().describe('The first offset to keep. By default nothing is kept.'),
});

export const TopicMessageQuery = MessageQuery.extend({
  newest: z
    .boolean()
    .default(false)
    .describe('The last `limit` messages, newest first, in one page. It takes no condition but `partition`.'),
});
