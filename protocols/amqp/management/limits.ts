const MIB = 1024 * 1024;

export const MAX_REQUEST_BYTES = MIB;
/** Room for the largest message in base64, or for some 100,000 definitions. */
export const MAX_UPLOAD_BYTES = 32 * MIB;
/** A `get` takes no further message once it holds this many, or this many bytes. */
export const MAX_GET_MESSAGES = 10_000;
export const MAX_GET_BYTES = 32 * MIB;

export const DEFAULT_PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 500;
/** Of `columns` and `sort`. */
export const MAX_NAMED_FIELDS = 100;

/** AMQP carries names and routing keys in short strings. */
export const MAX_NAME_BYTES = 255;

export const IMPORT_CHANGES_AT_ONCE = 512;
/** An import names this many of the things that it left out, and counts the rest. */
export const MAX_LISTED_SKIPS = 100;
/** In a cluster, the unfinished imports that an owner can still undo. */
export const MAX_UNDOABLE_IMPORTS = 8;
/** In one request of a drain. */
export const MAX_TRANSFER_MESSAGES = 1000;

/** How long a request waits for a virtual host whose owner is missing or cannot be reached. */
export const OWNER_WAIT_MS = 3000;
/** An import, or a count that opens every queue, may take this long on an owner that is alive. */
export const ERRAND_TIMEOUT_MS = 5 * 60_000;
export const NODE_TIMEOUT_MS = 2000;
/** Of a body, on its way from one broker to another. */
export const PIECE_BYTES = 256 * 1024;
/** A broker starts no more work for the API while this many of its answers are being read by other brokers. */
export const MAX_HELD_ANSWERS = 1000;
export const HELD_ANSWER_IDLE_MS = ERRAND_TIMEOUT_MS;
