const MIB = 1024 * 1024;

/** The largest request, as Kafka's `socket.request.max.bytes`. */
export const MAX_REQUEST_BYTES = 100 * MIB;
/** The largest request of a client that has yet to log in, and how long it has to do so. */
export const MAX_LOGIN_REQUEST_BYTES = 16 * 1024;
export const LOGIN_TIMEOUT_MS = 10_000;
/** A connection with no traffic and no request under way is closed, as with Kafka's `connections.max.idle.ms`. */
export const IDLE_TIMEOUT_MS = 10 * 60_000;
/** Produce requests that one connection may have waiting for the store. */
export const MAX_IN_FLIGHT_REQUESTS = 1024;
export const MAX_IN_FLIGHT_BYTES = 16 * MIB;
/** The producers and partitions for which a connection remembers that a batch failed. */
export const MAX_FAILED_BATCHES_PER_CONNECTION = 10_000;
/** No request starts while its client has left this much unread. */
export const MAX_UNSENT_BYTES = MIB;
/** How far a connection reads past a request that has to wait. Reading on is how it notices a client that has left. */
export const MAX_READ_AHEAD_BYTES = MIB / 4;
/** After a read of this much, a connection lets the rest of the broker have a turn. */
export const READ_BYTES_PER_TURN = MIB / 4;

/** The records in one Fetch response, whatever the client asks for. Only a first batch may exceed it. */
export const MAX_FETCH_BYTES = 16 * MIB;
/** A batch's size is known only once it is read. After this much that did not fit, a Fetch reads no further. */
export const MAX_FETCH_DROPPED_BYTES = MAX_FETCH_BYTES;
/** A parked Fetch keeps its connection from counting as idle, so it must end. */
export const MAX_FETCH_WAIT_MS = IDLE_TIMEOUT_MS;
export const MAX_FETCH_SESSIONS = 10_000;
/** What all fetch sessions may take together, by estimate. That is about 150,000 partitions. */
export const MAX_FETCH_SESSION_BYTES = 32 * MIB;
/** A session that was used more recently keeps its place, so that a full cache does not churn. */
export const FETCH_SESSION_EVICTION_MS = 2 * 60_000;

/** One page of DescribeTopicPartitions, as Kafka's `max.request.partition.size.limit`. */
export const MAX_PARTITIONS_PER_PAGE = 2000;
/** What fits in a protocol string. Appending to a list could otherwise make a value that cannot be described. */
export const MAX_CONFIG_VALUE_BYTES = 32_767;
/** The partitions or topics that one admin request works on at a time. */
export const MAX_CONCURRENT_ADMIN_ITEMS = 64;
/** As in Kafka. A partition costs nothing to create, but every Metadata response that lists it pays for it. */
export const MAX_PARTITIONS_CREATED_PER_REQUEST = 10_000;

/** How long an answer waits for a bundle that is between two brokers, so that it can name the next. */
export const MAX_WAIT_FOR_OWNER_MS = 1000;

/** The topics, partitions or groups of one request that are served before other clients get a turn. */
export const MAX_ITEMS_PER_TURN = 1000;
