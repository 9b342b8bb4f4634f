export const MAX_BODY_BYTES = 64 * 1024 * 1024;
/** Of one look at a topic or a queue. More is refused, since a test would take part of them for all. */
export const MAX_SHOWN_MESSAGES = 100_000;
export const MAX_SHOWN_BYTES = 64 * 1024 * 1024;
/** Since the last reset, spent ones included. */
export const MAX_FAULTS = 10_000;
/** Jest and Vitest give up after 5 s, and would not say what was outstanding. */
export const DEFAULT_WAIT_MS = 4000;
/** The HTTP port drops a connection that is silent for two minutes. */
export const MAX_WAIT_MS = 100_000;
export const MAX_ADVANCE_MS = 366 * 86_400_000;
/** A client's record from before them is aged by its own timestamp alone. */
export const MAX_REMEMBERED_ADVANCES = 100_000;
/** Requests wait while the clock moves, but never so long that a client's session could run out. */
export const MAX_HOLD_MS = 1000;
