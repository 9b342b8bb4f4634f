export type Protocol = 'kafka' | 'amqp';
export type Durability = 'os' | 'fsync';

/** From when a message was due to be sent until it was delivered. */
export interface Latency {
  p50Ms: number;
  p99Ms: number;
  p999Ms: number;
}

export interface Work {
  messages: number;
  latency?: Latency;
  /** The time that an outside tool reports, which leaves out its own start-up. */
  reportedSeconds?: number;
}

export interface Sample {
  messagesPerSecond: number;
  cpuMicrosecondsPerMessage: number;
  /** How many cores a JVM's compiler threads kept busy. Their time is not in the CPU per message. */
  compilerCores: number;
  /** The part of the broker's CPU time that went to a JVM's garbage collector. */
  collectorShare: number;
  peakResidentBytes: number;
  clientCores: number;
  messages: number;
  /** What the broker made the kernel fetch from the disk, as opposed to the page cache. */
  diskReadBytes: number;
  /** What the broker gave the kernel to write to the disk. */
  diskWrittenBytes: number;
  latency?: Latency;
}

/** Until its compiler is below this, a JVM runs at a fraction of its real speed. */
const WARM_COMPILER_CORES = 0.1;

export function isWarm({ compilerCores }: Sample): boolean {
  return compilerCores <= WARM_COMPILER_CORES;
}

/** What is set on a row's topic or queues. Only peers need any, since Headrace's durability is a flag of the broker. */
export interface Declaration {
  topicConfig?: Record<string, string>;
  queueArguments?: Record<string, string>;
}

/** Sending stops at `seconds` or `maxBytes`, whichever comes first. */
export interface Limits {
  seconds: number;
  maxBytes: number;
  /** Keeps a slow run going past `seconds` until it has sent `minBytes`, but not past `maxSeconds`. */
  extension?: { minBytes: number; maxSeconds: number };
}

export interface Run {
  endpoint: string;
  /** Every protocol that this broker serves, for rows that cross from one to another. */
  endpoints: Partial<Record<Protocol, string>>;
  /** Where the broker keeps its data, for rows that empty the page cache of it. */
  dataDir: string;
  declaration: Declaration;
  limits: Limits;
  signal: AbortSignal;
  /** Times and meters `work`. Set-up and checks belong outside it. */
  measure(work: () => Promise<Work>): Promise<Sample>;
}

/** Sets up, measures, checks that every message arrived, and deletes what it made. It cannot tell brokers apart. */
export type Workload = (run: Run) => Promise<Sample>;

export function longestSeconds({ seconds, extension }: Limits): number {
  return Math.max(seconds, extension?.maxSeconds ?? 0);
}

/** The limits of each of several senders that make up one run. */
export function shareOf({ seconds, maxBytes, extension }: Limits, senders: number): Limits {
  return {
    seconds,
    maxBytes: maxBytes / senders,
    extension: extension && { ...extension, minBytes: extension.minBytes / senders },
  };
}

/** Starts the clock, and returns a test of whether a sender that has sent so many bytes should go on. */
export function startSending(limits: Limits, nowMs = (): number => performance.now()): (sentBytes: number) => boolean {
  const { seconds, maxBytes, extension } = limits;
  const minBytes = extension?.minBytes ?? 0;
  const startMs = nowMs();
  const [deadlineMs, extendedDeadlineMs] = [startMs + seconds * 1000, startMs + longestSeconds(limits) * 1000];
  // However short the run, something is sent, so that no figure divides by zero.
  return (sentBytes) =>
    sentBytes === 0 || (sentBytes < maxBytes && nowMs() < (sentBytes < minBytes ? extendedDeadlineMs : deadlineMs));
}
