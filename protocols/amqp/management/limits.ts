const MIB = 1024 * 1024;

export const MAX_REQUEST_BYTES = MIB;
/** Room for the largest message in base64, or for some 100,000 definitions. */
export const MAX_UPLOAD_BYTES = 32 * MIB;
/** A `get` takes no further message once it holds this many, or this many bytes. */
export const MAX_GET_MESSAGES = 10_000;
export const MAX_GET_BYTES = 32 * MIB;

export const DEFAULT_PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 500;
/** How many items of a listing are worked on before other clients get a turn. */
export const ITEMS_PER_TURN = 64;
/** Of `columns` and `sort`. */
export const MAX_NAMED_FIELDS = 100;

/** AMQP carries names and routing keys in short strings. */
export const MAX_NAME_BYTES = 255;

export const IMPORT_CHANGES_AT_ONCE = 512;
/** An import names this many of the things that it left out, and counts the rest. */
export const MAX_LISTED_SKIPS = 100;
