/** Announced to clients, which split or refuse anything larger. The same as Pulsar's default. */
export const MAX_MESSAGE_BYTES = 5 * 1024 * 1024;
/** Clients count on this much room for the command and the metadata. */
export const MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + 10 * 1024;
/** A chunk cannot be split again, so it must fit a frame on its way out, under a longer command. */
export const MAX_CHUNK_BYTES = MAX_FRAME_BYTES - 1024;
/** Until CONNECT is accepted. */
export const MAX_HANDSHAKE_BYTES = 64 * 1024;
/** What one compressed payload may inflate to, and one SEND may take as a stored batch. */
export const MAX_INFLATED_BYTES = 64 * 1024 * 1024;
export const MAX_MESSAGES_PER_BATCH = 100_000;
/** Each item is read into an object, however few bytes it takes. This bounds one message, and all of a batch's properties. */
export const MAX_LIST_ITEMS = 1_000_000;
/** Of producers and subscriptions. */
export const MAX_NAME_BYTES = 512;

/** A client that is silent for one such period is pinged, and dropped after another. */
export const KEEP_ALIVE_MS = 30_000;
/** Deliveries pause while this much waits to be written to a client. */
export const OUTPUT_HIGH_WATER_BYTES = 1024 * 1024;
/** Reading pauses too at this much, which deliveries alone do not reach. */
export const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;
/** Reading from a connection pauses while this many of its commands, or this many bytes of them, are under way. */
export const MAX_PENDING_COMMANDS = 2048;
export const MAX_PENDING_BYTES = 16 * 1024 * 1024;

/** How long a command waits for a bundle that is between two brokers. Go's client does not repeat a first attempt. */
export const OWNER_WAIT_MS = 5000;

export const MAX_PRODUCERS_PER_CONNECTION = 20_000;
/** Past this many names in one partition, deduplication forgets the one that has been silent longest. */
export const MAX_REMEMBERED_PRODUCERS = 10_000;
/** It also forgets one that has been away this long. */
export const PRODUCER_EXPIRY_MS = 24 * 60 * 60 * 1000;
export const MAX_SCHEMA_BYTES = 256 * 1024;
export const MAX_SCHEMA_VERSIONS = 1000;
