/** In one virtual host. */
export const MAX_FORWARDERS = 1000;
/** How many of one forwarder's partitions are worked on at once. The others wait their turn, in order. */
export const MAX_ACTIVE_PARTITIONS = 8;
/** A partition's turn ends at this many records, or at `BATCH_BYTES`. */
export const MAX_RECORDS_PER_TURN = 256;
/** The pause after a partition's failed turn, which doubles with each further one. */
export const FIRST_RETRY_MS = 50;
export const LONGEST_RETRY_MS = 5000;
