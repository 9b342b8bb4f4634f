import { z } from 'zod';
import { DEFAULT_PAGE_SIZE, MAX_BACKLOG_PAGE_SIZE, MAX_MESSAGES, MAX_MOVES } from '../limits.ts';
import { Count, Name, PageQuery, PlainJson, Problems, pageOf, sortedBy } from './common.ts';
import { MessageQuery } from './messages.ts';

export const Lag = z.object({
  messages: Count.describe('Not yet acknowledged or committed, whether or not a consumer has them'),
  seconds: z.number().describe('The age of the oldest of them'),
  bytes: z.number().describe('Their stored size, estimated'),
  heldBytes: z.number().describe('The disk that would be freed but for this reader'),
});

export const Position = Lag.extend({
  namespace: z.string(),
  topic: z.string(),
  partition: Count,
  offset: Count.nullable().describe('All below it is acknowledged or committed. Null if nothing has been.'),
  endOffset: Count,
  acknowledgedAhead: Count.describe('How many records above `offset` are acknowledged already'),
  consumer: z.string().optional().describe('The consumer that it is assigned to'),
  isDelayed: z.boolean().optional().describe('Whether the message at `offset` waits for its delivery time'),
}).meta({ id: 'Position' });

export const Backlog = Lag.extend({
  kind: z.string().describe("`group`, `queue`, `forwarder`, `subscription`, or a plug-in's"),
  scope: z.string().describe('The virtual host of a queue or a forwarder; the namespace of a group or a subscription'),
  name: z.string(),
  topic: z.string().optional().describe("Only where a name is unique within a topic, as a subscription's is"),
  protocol: z.string(),
  state: z.string().describe("In the protocol's own words"),
  consumers: Count,
  unacknowledged: Count.nullable().describe('Of `messages`, those that consumers hold. Null if that is unknown.'),
  topics: z.array(z.string()).describe('The topics that it reads'),
  positions: z.array(Position).optional().describe('In a list, only if asked for'),
  isRetention: z
    .boolean()
    .optional()
    .describe('True for a stream, whose messages are all that it retains, read or not'),
}).meta({ id: 'Backlog' });

export const BacklogDetail = Backlog.extend({
  positions: z.array(Position),
  members: z.array(
    z.object({ id: z.string(), client: z.string(), address: z.string(), unacknowledged: Count.nullable() }),
  ),
  attributes: PlainJson.describe("The protocol's own facts, such as a queue's type, arguments and policy"),
  ownMessages: Count.describe("Of `messages`, those in a queue's own log. They have no position."),
  actions: z.array(z.enum(['create', 'configure', 'seek', 'purge', 'skip', 'replay', 'delete'])),
}).meta({ id: 'BacklogDetail' });

export const BacklogsQuery = PageQuery.extend({
  limit: z.int().min(1).max(MAX_BACKLOG_PAGE_SIZE).default(DEFAULT_PAGE_SIZE),
  kind: Name.optional(),
  scope: Name.optional(),
  topic: Name.optional().describe('Only the readers of a topic of this name'),
  namespace: Name.optional().describe('Only the readers of a topic in this namespace'),
  positions: z.boolean().default(false).describe("Whether to give each one's place in every partition"),
  ...sortedBy('name', 'kind', 'messages', 'seconds', 'bytes', 'heldBytes', 'consumers'),
});

export const BacklogPage = pageOf(Backlog).extend({
  totals: Lag.describe('Over all pages. `seconds` is the greatest.'),
  problems: Problems,
});

export const BacklogQuery = z.strictObject({ topic: Name.optional().describe("A subscription's topic") });

export const BacklogMessageQuery = MessageQuery.extend({
  topic: Name.optional().describe("A subscription's topic, or one of a group's"),
});

export const Settings = z.strictObject({ settings: PlainJson.default({}).describe("The protocol's own") });

export const Move = z.strictObject({
  topic: Name.optional().describe('Without it, all that the reader has'),
  partition: Count.optional(),
  to: z.union(
    [
      z.enum(['earliest', 'latest']),
      z.strictObject({ offset: Count }),
      z.strictObject({ timeMs: Count }),
      z.strictObject({ by: z.int().describe('From the present position, and backwards if negative') }),
    ],
    'must be "earliest", "latest", { offset }, { timeMs } or { by }',
  ),
});

export const MoveOptions = z.strictObject({
  dryRun: z.boolean().default(false).describe('Says what would happen, and changes nothing'),
  force: z
    .boolean()
    .default(false)
    .describe("Makes a Kafka group's members rejoin, where it would be refused as `busy`"),
});

export const Seek = MoveOptions.extend({ moves: z.array(Move).min(1).max(MAX_MOVES) });

export const Moved = z.object({
  topic: z.string(),
  partition: Count,
  from: Count.nullable(),
  to: Count,
  repeated: Count.describe('The messages that the reader will get again'),
  skipped: Count.describe('Those that it will never get'),
});

const Ids = z.array(Name).min(1).max(MAX_MESSAGES);
export const Skip = MoveOptions.extend({ ids: Ids });
export const Replay = z.strictObject({
  ids: Ids,
  to: Name.optional().describe('A queue, in place of where each died'),
});

export const Outcome = z
  .object({ done: z.array(z.string()), failed: z.array(z.object({ id: z.string(), reason: z.string() })) })
  .meta({ id: 'Outcome' });
