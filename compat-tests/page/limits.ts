// The tables of docs/limits.md, with every number taken from the code.

import * as acls from '../../broker/acls/acl-store.ts';
import * as arrivals from '../../broker/arrival-budget.ts';
import * as patterns from '../../broker/bounded-pattern.ts';
import { MAX_MATCHING_MS } from '../../broker/matching-time.ts';
import { MAX_TOKENS } from '../../broker/tokens/token-store.ts';
import { MAX_PARTITIONS_PER_TOPIC } from '../../broker/topics/topics.ts';
import * as hashing from '../../broker/users/hashing-queue.ts';
import * as scram from '../../broker/users/scram.ts';
import * as amqp from '../../protocols/amqp/limits.ts';
import * as api from '../../protocols/amqp/management/limits.ts';
import { MAX_JSON_DEPTH, MAX_JSON_VALUES } from '../../protocols/json-shape.ts';
import { DEFAULT_GROUP_LIMITS as groups } from '../../protocols/kafka/groups/limits.ts';
import { MAX_PATTERNS } from '../../protocols/kafka/groups/patterns/topic-patterns.ts';
import { MAX_MEMBER_ID_LENGTH } from '../../protocols/kafka/groups/requests/consumer-group-heartbeat.ts';
import * as kafka from '../../protocols/kafka/limits.ts';
import { MAX_LINES_PER_REQUEST } from '../../protocols/kafka/refusal.ts';
import * as transactions from '../../protocols/kafka/transactions/limits.ts';
import { MAX_ELEMENTS_PER_MESSAGE } from '../../protocols/kafka/wire/reader.ts';
import * as consumers from '../../protocols/native/consumers/limits.ts';
import * as native from '../../protocols/native/limits.ts';
import * as admin from '../../src/admin/limits.ts';
import { parseSettings, SETTINGS } from '../../src/config/settings.ts';
import { MAX_HELD_BODY_BYTES } from '../../src/network/http-exchange.ts';
import * as http from '../../src/network/http-limits.ts';
import { HANDSHAKE_TIMEOUT_MS as TLS_TIMEOUT_MS } from '../../src/network/tls/tls-gate.ts';
import { MAX_PRODUCERS_PER_LOG, PRODUCER_EXPIRY_MS } from '../../storage/log/producer-table.ts';
import { DEFAULT_MAX_DECOMPRESSED_BYTES, MAX_RECORDS_PER_BATCH } from '../../storage/records/batch-validation.ts';
import { MAX_HEADERS_PER_RECORD } from '../../storage/records/record.ts';
import { MAX_HEADERS_PER_BATCH } from '../../storage/records/record-validation.ts';
import { withTable } from './marked-section.ts';

export const LIMITS_PAGE = new URL('../../docs/limits.md', import.meta.url);

const defaults = parseSettings(SETTINGS, {});
const DAY_MS = 86_400_000;
const SIZES = { MiB: 2 ** 20, KiB: 1024, bytes: 1 };
const TIMES = { years: 365 * DAY_MS, days: DAY_MS, hours: 3_600_000, minutes: 60_000, s: 1000, ms: 1 };

const count = (value: number): string => value.toLocaleString('en-US');

function size(bytes: number): string {
  const [unit, factor] = Object.entries(SIZES).find(([, each]) => bytes % each === 0) as [string, number];
  return `${count(bytes / factor)} ${unit}`;
}

/** In the largest unit of which it is a whole number above one. */
function time(ms: number): string {
  const [unit, factor] = Object.entries(TIMES).find(([, each]) => ms % each === 0 && ms > each) as [string, number];
  return `${count(ms / factor)} ${unit}`;
}

const TABLES = {
  shared: `
| Connections | ${count(defaults.maxConnections)} on each port; \`--max-connections\` | Closed at once |
| Unfinished requests and messages, on all connections together | Twice \`--memory-budget\`, and at least ${size(arrivals.MIN_ARRIVAL_BUDGET_BYTES)}. A connection counts once it holds over ${size(arrivals.UNCOUNTED_ARRIVAL_BYTES)}. | The connection that has gone longest without finishing one is closed; AMQP gets 506 |
| TLS handshake | ${time(TLS_TIMEOUT_MS)} | Closed |
| Password checks that wait | ${count(hashing.MAX_WAITING_PER_ADDRESS)} from one address, ${count(hashing.MAX_WAITING)} in all | The login is refused, and can be tried again |
| Tokens | ${count(MAX_TOKENS)} | 400 |
| A regular expression | ${count(patterns.MAX_PATTERN_LENGTH)} characters (${count(patterns.MAX_EXPANDED_LENGTH)} when multiplied by every count that follows a group), ${count(patterns.MAX_INSTRUCTIONS)} RE2 instructions, ${patterns.MAX_UNICODE_CLASSES} Unicode classes | \`INVALID_REGULAR_EXPRESSION\`; 400 |
| Trying a new policy, a listing's filter or ListTransactions' pattern on all names | ${time(MAX_MATCHING_MS)} | The same |`,

  kafka: `
| Before a login | ${time(kafka.LOGIN_TIMEOUT_MS)}, and ${size(kafka.MAX_LOGIN_REQUEST_BYTES)} for a request | Closed |
| Request | ${size(kafka.MAX_REQUEST_BYTES)}, and ${count(MAX_ELEMENTS_PER_MESSAGE)} array elements | Closed |
| Batch, as sent | The topic's \`max.message.bytes\`, or else ${size(defaults.kafkaMaxMessageSize)}; \`--kafka-max-message-size\` | \`MESSAGE_TOO_LARGE\` |
| Batch, decompressed | ${size(DEFAULT_MAX_DECOMPRESSED_BYTES)}, ${count(MAX_RECORDS_PER_BATCH)} records and ${count(MAX_HEADERS_PER_BATCH)} headers; ${count(MAX_HEADERS_PER_RECORD)} headers on one record | \`MESSAGE_TOO_LARGE\` |
| Produce requests in flight on a connection | ${count(kafka.MAX_IN_FLIGHT_REQUESTS)}, or ${size(kafka.MAX_IN_FLIGHT_BYTES)} | Later ones wait |
| Unread responses on a connection | ${size(kafka.MAX_UNSENT_BYTES)} and one response | Later requests wait |
| Records in a Fetch response | ${size(kafka.MAX_FETCH_BYTES)}; a first batch always passes | The rest comes in the next |
| Fetch wait; idle connection | ${time(kafka.MAX_FETCH_WAIT_MS)}; ${time(kafka.IDLE_TIMEOUT_MS)} | Answered; closed |
| Fetch sessions | ${count(kafka.MAX_FETCH_SESSIONS)}, and ${size(kafka.MAX_FETCH_SESSION_BYTES)} (about 150,000 partitions) | One idle for ${time(kafka.FETCH_SESSION_EVICTION_MS)} is evicted, or the client sends full requests |
| Partitions created by one request | ${count(kafka.MAX_PARTITIONS_CREATED_PER_REQUEST)}, in all of its topics | \`POLICY_VIOLATION\`; auto-creation leaves the rest for a retry |
| Partitions of a topic | ${count(MAX_PARTITIONS_PER_TOPIC)} | \`INVALID_PARTITIONS\` |
| Partitions in a DescribeTopicPartitions page | ${count(kafka.MAX_PARTITIONS_PER_PAGE)} | The response has a cursor |
| A topic config's value | ${size(kafka.MAX_CONFIG_VALUE_BYTES)} | \`INVALID_CONFIG\` |
| Idempotent producers remembered by a partition | ${count(MAX_PRODUCERS_PER_LOG)}, each for at least ${time(PRODUCER_EXPIRY_MS)} otherwise | The longest silent is forgotten, unless it has a transaction open |
| Classic session timeout | ${time(groups.minSessionTimeoutMs)} to ${time(groups.maxSessionTimeoutMs)} | \`INVALID_SESSION_TIMEOUT\` |
| Members of a group | ${count(groups.maxMembers)}, and ${size(groups.maxMembershipBytes)} of their metadata | \`GROUP_MAX_SIZE_REACHED\` |
| Member id in the consumer protocol | ${MAX_MEMBER_ID_LENGTH} characters | \`INVALID_REQUEST\` |
| Regular expressions in a group; in the broker | ${count(groups.maxPatternsPerGroup)}; ${count(MAX_PATTERNS)} | \`GROUP_MAX_SIZE_REACHED\`; \`COORDINATOR_NOT_AVAILABLE\` |
| Assignments of a classic generation | ${size(groups.maxAssignmentBytes)} | \`UNKNOWN_SERVER_ERROR\`, and a rebalance |
| Groups | ${count(groups.maxGroupsPerBundle)} in each bundle, of which a single node has 16 | \`COORDINATOR_NOT_AVAILABLE\` |
| Offset metadata | ${count(groups.maxOffsetMetadataLength)} characters | \`OFFSET_METADATA_TOO_LARGE\` |
| One offset commit | ${size(groups.maxCommitBytes)} | \`INVALID_COMMIT_OFFSET_SIZE\` |
| One OffsetFetch response | about ${size(groups.maxOffsetFetchBytes)} | \`INVALID_REQUEST\` for the remaining groups |
| Transaction timeout | ${time(transactions.MAX_TRANSACTION_TIMEOUT_MS)} | \`INVALID_TRANSACTION_TIMEOUT\` |
| Transactional id | ${size(transactions.MAX_TRANSACTIONAL_ID_BYTES)}; kept for ${time(transactions.TRANSACTIONAL_ID_EXPIRY_MS)} when idle | \`INVALID_REQUEST\`; \`INVALID_PRODUCER_ID_MAPPING\` |
| Transactional ids | ${count(transactions.MAX_TRANSACTIONAL_IDS_PER_BUNDLE)} in each bundle | \`POLICY_VIOLATION\` |
| One transaction | ${count(transactions.MAX_PARTITIONS_PER_TRANSACTION)} partitions and ${count(transactions.MAX_GROUPS_PER_TRANSACTION)} groups | \`POLICY_VIOLATION\` |
| ACLs | ${count(acls.MAX_ACLS)}, with ${size(acls.MAX_TEXT_BYTES)} for each name, principal and host | \`INVALID_REQUEST\` |
| A SCRAM credential | ${count(scram.MIN_ITERATIONS)} to ${count(scram.MAX_ITERATIONS)} iterations, and ${size(scram.MAX_SALT_BYTES)} of salt | \`UNACCEPTABLE_CREDENTIAL\` |
| Refusals logged for one request | ${MAX_LINES_PER_REQUEST} | Routine ones, such as an unknown topic, are logged at \`debug\` |`,

  amqp: `
| Opening handshake, with the login; closing handshake | ${time(amqp.HANDSHAKE_TIMEOUT_MS)}; ${time(amqp.CLOSE_TIMEOUT_MS)} | Dropped |
| Channels | ${count(defaults.amqpMaxChannels)}; \`--amqp-max-channels\` | 530 |
| Frame | ${size(amqp.MAX_FRAME_BYTES)} offered; ${size(amqp.MIN_FRAME_BYTES)} at least, and before the login | 501 |
| Body | ${size(defaults.amqpMaxMessageSize)}; \`--amqp-max-message-size\` | 406 |
| Nesting of tables | ${amqp.MAX_TABLE_DEPTH} | 501 |
| Values in a method's table, at all levels | ${count(amqp.MAX_TABLE_VALUES)}. A message's headers must only fit in a frame. | 501 |
| Heartbeat | ${amqp.HEARTBEAT_SECONDS} s offered | Dropped after three silent intervals; a paused or blocked client is not silent |
| Partly sent bodies on a connection | ${size(amqp.MAX_INCOMPLETE_BODY_BYTES)}, as announced | 506 |
| Input that waits for the store, on a connection | ${size(amqp.MAX_HELD_INPUT_BYTES)} | Reading pauses |
| Uncommitted messages on a connection | ${size(amqp.MAX_UNCOMMITTED_BYTES)}, with 256 bytes more for each; ${size(amqp.MAX_BROKER_UNCOMMITTED_BYTES)} on all connections | 406 |
| Unacknowledged messages on a channel | ${count(amqp.MAX_UNACKNOWLEDGED)} | Deliveries pause, with a warning; \`get\` is 406 |
| Unsent output on a connection | ${size(amqp.DELIVERY_OUTPUT_BYTES)}; ${size(amqp.MAX_REPLY_BACKLOG_BYTES)}; ${size(amqp.MAX_OUTPUT_BYTES)}, or twice the largest body | Deliveries pause; direct replies are nacked; reading pauses |
| Routing one message's \`CC\` and \`BCC\` keys | ${count(amqp.MAX_COPY_ROUTING_STEPS)} steps | 406; a dead letter or delayed message skips the remaining keys |
| Dead letters of a queue | ${amqp.MAX_DEAD_LETTERS_IN_FLIGHT} or ${size(amqp.BATCH_BYTES)} under way, ${count(amqp.MAX_WAITING_DEAD_LETTERS)} waiting | The queue drops and delivers no more |
| TTL, \`x-delay\` | ${time(amqp.MAX_TTL_MS)} | 406; routed at once |
| Policies, and operator policies, in a virtual host | ${count(amqp.MAX_POLICIES)} each | Refused |`,

  native: `
| Before a login | ${time(native.KEEP_ALIVE_MS)}, and ${size(native.MAX_HANDSHAKE_BYTES)} | Closed |
| A message, a chunk or a batch, as sent | ${size(native.MAX_MESSAGE_BYTES)}, in a frame of ${size(native.MAX_FRAME_BYTES)} | Clients are told, and split or refuse it; a larger frame closes the connection |
| Items in the lists of a command, or of a message's metadata | ${count(native.MAX_LIST_ITEMS)} | Closed |
| A batch, decompressed and as stored | ${size(native.MAX_INFLATED_BYTES)}, or \`max.message.bytes\` if the topic itself sets it; ${count(native.MAX_MESSAGES_PER_BATCH)} messages; ${count(native.MAX_LIST_ITEMS)} properties, and fewer than ${count(MAX_HEADERS_PER_RECORD)} on one message | \`NotAllowedError\` |
| A producer's name | ${size(native.MAX_NAME_BYTES)} | \`NotAllowedError\` |
| Producers; consumers, on a connection | ${count(native.MAX_PRODUCERS_PER_CONNECTION)}; ${count(consumers.MAX_CONSUMERS_PER_CONNECTION)} | Refused |
| Consumers of a subscription | ${count(consumers.MAX_CONSUMERS_PER_SUBSCRIPTION)} for each partition | Refused |
| Unacknowledged messages of a consumer | ${count(consumers.MAX_UNACKED_SHARED)} on Shared and Key_Shared, and ${count(consumers.MAX_UNACKED_IN_ORDER)} otherwise | It gets no more |
| Messages that a subscription sets aside, for each partition | ${count(consumers.MAX_HELD_POSITIONS)} for a slow consumer or a moving key, and ${count(consumers.MAX_DELAYED_POSITIONS)} delayed ones | Those behind them wait |
| Redelivery counts of a subscription | ${count(consumers.MAX_REDELIVERY_COUNTS)} | The oldest starts again |
| Names remembered for deduplication | ${count(native.MAX_REMEMBERED_PRODUCERS)} in a partition, each for at least ${time(native.PRODUCER_EXPIRY_MS)} after its last message | The longest silent is forgotten |
| Schemas | ${size(native.MAX_SCHEMA_BYTES)} each, and ${count(native.MAX_SCHEMA_VERSIONS)} versions for a topic | Refused |
| Commands under way on a connection | ${count(native.MAX_PENDING_COMMANDS)}, or ${size(native.MAX_PENDING_BYTES)} of memory | Reading pauses, as it does when the memory budget is full |
| Unread output on a connection | ${size(native.OUTPUT_HIGH_WATER_BYTES)}; ${size(native.MAX_OUTPUT_BYTES)} of memory | Deliveries pause; reading pauses |
| Silence | ${time(native.KEEP_ALIVE_MS)} to twice that | A ping, and then ${time(native.KEEP_ALIVE_MS)} to answer |`,

  http: `
| A request's line and headers | ${size(http.MAX_HEADER_BYTES)} | 431 |
| Time for the headers; for the whole request | ${time(http.HEADERS_TIMEOUT_MS)}; ${time(http.REQUEST_TIMEOUT_MS)}. Both are checked every 30 s. | 408 |
| A connection on which nothing moves | ${time(http.STALLED_MS)} | Closed |
| Unanswered requests on a connection | ${http.MAX_PIPELINED_REQUESTS} | 429 |
| A body | ${size(api.MAX_REQUEST_BYTES)}, or ${size(api.MAX_UPLOAD_BYTES)} for a publish, definitions or a drain's batch. A plug-in sets its own. | 413 |
| The bodies of all requests under way | ${size(MAX_HELD_BODY_BYTES)} | 503 |
| JSON | ${count(MAX_JSON_VALUES)} values, nested ${MAX_JSON_DEPTH} deep. Arguments and headers have AMQP's limits on a method's table. | 400 |
| Messages taken by a \`get\` | ${count(api.MAX_GET_MESSAGES)}, or ${size(api.MAX_GET_BYTES)} | It takes no further one |
| A [drain's](migrating.md#drain) batch | ${count(api.MAX_TRANSFER_MESSAGES)} messages | 400 |
| Unfinished imports that a broker of a cluster can undo | ${api.MAX_UNDOABLE_IMPORTS} | The oldest can no longer be undone |
| A page of a listing | ${api.MAX_PAGE_SIZE}, or in \`/v1\` ${count(admin.MAX_PAGE_SIZE)}, or ${count(admin.MAX_BACKLOG_PAGE_SIZE)} backlogs | 400 |
| \`/v1\`: a body | ${count(admin.MAX_BODY_VALUES)} values; ${count(admin.MAX_MESSAGES)} messages or ids; ${count(admin.MAX_MOVES)} moves | 400 |
| \`/v1\`: a page of messages | ${count(admin.MAX_MESSAGES)}, with ${size(admin.MAX_SHOWN_BYTES)} of values | 400; the page is shorter |
| \`/v1\`: searches of messages or backlogs | ${admin.MAX_RUNNING_SEARCHES} at once. With those that wait, ${admin.MAX_SEARCHES_PER_USER} for a user and ${admin.MAX_SEARCHES} in all. | 429 |
| \`/v1\`: finding a topic's newest messages | ${count(admin.MAX_NEWEST_PARTITIONS)} partitions that have messages; about ${count(admin.MAX_NEWEST_OFFSETS)} offsets | 400; the newest of those read |
| \`/v1\`: partitions measured for a page of topics | ${count(admin.MAX_SIZED_PARTITIONS)} | The other topics have no size |
| Console sessions on a broker | ${admin.MAX_SESSIONS_PER_USER} for a user, and ${count(admin.MAX_SESSIONS)} in all | The one unused longest ends |`,
};

export function withLimitTables(page: string): string {
  const head = '| What | Limit | Beyond it |\n|---|---|---|';
  return Object.entries(TABLES).reduce((text, [name, rows]) => withTable(text, name, head + rows), page);
}
