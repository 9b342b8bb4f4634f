const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** Kafka looks for overdue transactions every 10 s, so programs with a timeout too short for any commit work there. */
export const MIN_TRANSACTION_TIMEOUT_MS = 1000;
/** Kafka's `transaction.max.timeout.ms`. */
export const MAX_TRANSACTION_TIMEOUT_MS = 15 * MINUTE_MS;
/** Kafka's `transactional.id.expiration.ms`. */
export const TRANSACTIONAL_ID_EXPIRY_MS = 7 * 24 * HOUR_MS;
export const EXPIRY_CHECK_INTERVAL_MS = HOUR_MS;

export const MAX_TRANSACTIONAL_ID_BYTES = 1024;
export const MAX_TRANSACTIONAL_IDS_PER_BUNDLE = 50_000;
export const MAX_PARTITIONS_PER_TRANSACTION = 50_000;
export const MAX_GROUPS_PER_TRANSACTION = 100;

/** How long a request waits for its transactional id's previous step before it is told to try again. */
export const MAX_WAIT_FOR_TURN_MS = 5000;
/** A failed write is tried again after a delay that doubles between these two. */
export const MIN_RETRY_DELAY_MS = 100;
export const MAX_RETRY_DELAY_MS = 10_000;
/** A cluster's store comes back without a restart, and consumers wait for the markers. */
export const MAX_RETRY_DELAY_IN_CLUSTER_MS = 1000;
/** How long a write waits for another broker to confirm its transaction. The connection's later requests wait too. */
export const MAX_WAIT_FOR_COORDINATOR_MS = 5000;
