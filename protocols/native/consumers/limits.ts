export const MAX_CONSUMERS_PER_CONNECTION = 20_000;
export const MAX_CONSUMERS_PER_SUBSCRIPTION = 1000;
export const MAX_STICKY_RANGES = 1000;
export const MAX_PERMITS = 2 ** 31 - 1;

/** A Shared or Key_Shared consumer gets nothing more while it holds this many messages. Pulsar's default. */
export const MAX_UNACKED_SHARED = 50_000;
/** The same for Exclusive and Failover, whose consumers may acknowledge cumulatively and seldom. */
export const MAX_UNACKED_IN_ORDER = 1_000_000;
/** A reader need not acknowledge at all, so past this many its oldest messages count as acknowledged. */
export const MAX_UNACKED_READER = 100_000;

/** A subscription reads no further while this many positions wait for a slow consumer or for their key. */
export const MAX_HELD_POSITIONS = 100_000;
/** Nor while this many wait for their delivery time. */
export const MAX_DELAYED_POSITIONS = 1_000_000;
/** Past this many in one subscription, the oldest count starts again from zero. */
export const MAX_REDELIVERY_COUNTS = 100_000;
/** Chunked messages that are partly sent. Past this many, the oldest is taken to be abandoned by its producer. */
export const MAX_OPEN_CHUNKED_MESSAGES = 1000;

/** Clients reconnect after a seek, so its subscription stays open for this long without them. */
export const SEEK_RECONNECT_MS = 60_000;
/** The pause after the log could not be read. */
export const READ_RETRY_MS = 1000;
