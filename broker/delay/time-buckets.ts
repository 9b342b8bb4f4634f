/** A stretch of time. Level 0 is about a second wide, and each level is 32 times as wide as the one below. */
export interface Span {
  readonly level: number;
  readonly startMs: number;
}

const FINEST_WIDTH_MS = 1024;
const FAN_OUT = 32;
/** About 400 days wide. */
const COARSEST_LEVEL = 5;
/** A span is split this share of its width before it starts, so that splitting makes nothing late. */
const LEAD = 1 / 4;

function widthMs(level: number): number {
  return FINEST_WIDTH_MS * FAN_OUT ** level;
}

export function spanAt(level: number, timeMs: number): Span {
  return { level, startMs: Math.floor(timeMs / widthMs(level)) * widthMs(level) };
}

export function endMs({ level, startMs }: Span): number {
  return startMs + widthMs(level);
}

/** When its records are first read: to be released at level 0, and above it to be moved one level down. */
export function opensAtMs({ level, startMs }: Span): number {
  return level === 0 ? startMs : startMs - widthMs(level) * LEAD;
}

/** The widest span around `dueMs` that has yet to open. So about 40 spans of each level are in use at most. */
export function spanFor(dueMs: number, nowMs: number): Span {
  for (let level = COARSEST_LEVEL; level > 0; level--) {
    const span = spanAt(level, dueMs);
    if (opensAtMs(span) > nowMs) return span;
  }
  return spanAt(0, dueMs);
}

/** By start, and a span before those inside it. */
export function inTimeOrder(a: Span, b: Span): number {
  return a.startMs - b.startMs || b.level - a.level;
}
