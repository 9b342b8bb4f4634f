const KIB = 1024;
const MIB = 1024 * KIB;

export const MAX_BODY_BYTES = MIB;
/** Room for the largest message in base64. */
export const MAX_PUBLISH_BYTES = 32 * MIB;
/** A login is read before anything is known of its sender. */
export const MAX_LOGIN_BYTES = 16 * KIB;
/** Each that is wrong costs an error object, so far fewer are let in than a definitions file may have. */
export const MAX_BODY_VALUES = 100_000;
export const MAX_NAME_LENGTH = 4096;

export const DEFAULT_PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 1000;
/** Every page of backlogs measures them all, so a client that wants them all should need few. */
export const MAX_BACKLOG_PAGE_SIZE = 10_000;
/** A page of topics has sizes for this many partitions, since each must be opened. */
export const MAX_SIZED_PARTITIONS = 2000;

export const DEFAULT_MESSAGES = 20;
/** To show, publish, skip or replay in one request. */
export const MAX_MESSAGES = 1000;
export const MAX_HEADERS = 1000;
export const MAX_MOVES = 10_000;
export const DEFAULT_VALUE_BYTES = 16 * KIB;
/** The values in one page of messages. */
export const MAX_SHOWN_BYTES = 32 * MIB;
/** To find a topic's newest messages. Reading stops after the step that passes the offsets. */
export const MAX_NEWEST_PARTITIONS = 1000;
export const MAX_NEWEST_OFFSETS = 50_000;
/** Of messages or of backlogs. */
export const MAX_RUNNING_SEARCHES = 4;
/** With those that wait. */
export const MAX_SEARCHES = 128;
export const MAX_SEARCHES_PER_USER = 32;

export const MAX_SESSIONS = 1000;
export const MAX_SESSIONS_PER_USER = 20;
export const SESSION_IDLE_MS = 60 * 60_000;
export const SESSION_LIFETIME_MS = 12 * 60 * 60_000;

export const PEER_TIMEOUT_MS = 2000;
