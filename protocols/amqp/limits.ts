const KIB = 1024;
const MIB = 1024 * KIB;

/** What `connection.tune` offers, as RabbitMQ does. */
export const MAX_CHANNELS = 2047;
export const MAX_FRAME_BYTES = 128 * KIB;
export const HEARTBEAT_SECONDS = 60;

/** The least that a client may negotiate, and the limit until it has. */
export const MIN_FRAME_BYTES = 8 * KIB;
/** Unless a setting says otherwise, as for `MAX_CHANNELS`. */
export const MAX_BODY_BYTES = 16 * MIB;
/** Tables and arrays within each other, the outermost included. */
export const MAX_TABLE_DEPTH = 64;
/** In a method's table, all levels together. One byte becomes an object, and arguments are kept in that form. */
export const MAX_TABLE_VALUES = 10_000;
/** Ten years. */
export const MAX_TTL_MS = 315_360_000_000;

/** From accepting the socket to `connection.open`. */
export const HANDSHAKE_TIMEOUT_MS = 10_000;
/** From `connection.open` to its refusal, if no broker serves the virtual host. Above ZooKeeper's default timeout. */
export const OWNER_WAIT_MS = 15_000;
/** From our last frame to destroying a socket that the client has not closed. */
export const CLOSE_TIMEOUT_MS = 10_000;

/** The bodies that one connection's channels may have partly sent. More is a connection error. */
export const MAX_INCOMPLETE_BODY_BYTES = 256 * MIB;
/** One connection's commands that wait for their turn or for the store. Reading pauses above this. */
export const MAX_HELD_INPUT_BYTES = 16 * MIB;
/** Unsent output above which a connection gets no deliveries. */
export const DELIVERY_OUTPUT_BYTES = MIB;
/**
 * Unsent output above which reading pauses. Deliveries alone cannot reach it, so a client that blocks in a write while
 * its deliveries pile up is still read from. It rises with the largest body allowed.
 */
export const MAX_OUTPUT_BYTES = 2 * MAX_BODY_BYTES;

/** What one message's `CC` and `BCC` keys may cost: a step for each key at each exchange, and for each binding matched. */
export const MAX_COPY_ROUTING_STEPS = 250_000;
/** Of each kind, in one virtual host. A queue's name is tried against them when it is declared. */
export const MAX_POLICIES = 10_000;

/** A batch takes no further message once it is this large. */
export const BATCH_BYTES = 256 * KIB;

/** One channel's unanswered deliveries, each of which takes memory. It is above any prefetch that a client can ask for. */
export const MAX_UNACKNOWLEDGED = 250_000;

/** How long a delivery may stay unacknowledged, unless a setting or its queue says otherwise. */
export const CONSUMER_TIMEOUT_MS = 30 * 60_000;
/** The messages that one connection's transactions may hold. More closes the channel. */
export const MAX_UNCOMMITTED_BYTES = 128 * MIB;
/** On all connections together. No back-pressure can free these, as their clients must be heard to commit. */
export const MAX_BROKER_UNCOMMITTED_BYTES = 4 * MAX_UNCOMMITTED_BYTES;
/** Unsent output above which a requester's direct replies are dropped, having no queue to wait in. */
export const MAX_REPLY_BACKLOG_BYTES = 8 * MIB;

/** One queue's dead letters that wait to be sent on, as positions. At this many it drops and delivers no more. */
export const MAX_WAITING_DEAD_LETTERS = 16_384;
/** How many of them are in memory and on their way at once. They also end at `BATCH_BYTES`. */
export const MAX_DEAD_LETTERS_IN_FLIGHT = 256;
/** Between attempts at a queue's own work, such as dead-lettering, after one has failed. */
export const QUEUE_RETRY_MS = 1000;

/** The topics that one queue has left and not read to the end. Each keeps a subscription on every partition. */
export const MAX_LEFT_TOPICS = 16;
