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
  /** The part of the broker's CPU time that went to a JVM's compiler threads. */
  compilerShare: number;
  peakResidentBytes: number;
  clientCores: number;
  latency?: Latency;
}

/** Until its compiler is below this share, a JVM runs at a fraction of its real speed. */
const WARM_COMPILER_SHARE = 0.1;

export function isWarm({ compilerShare }: Sample): boolean {
  return compilerShare <= WARM_COMPILER_SHARE;
}

/** What is set on a row's topic or queues. Only peers need any, since Headrace's durability is a flag of the broker. */
export interface Declaration {
  topicConfig?: Record<string, string>;
  queueArguments?: Record<string, string>;
}

/** Sending stops at whichever of these comes first. */
export interface Limits {
  seconds: number;
  maxBytes: number;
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

/** Starts the clock, and returns a test of whether a sender that has sent so many bytes should go on. */
export function startSending({ seconds, maxBytes }: Limits): (sentBytes: number) => boolean {
  const deadlineMs = performance.now() + seconds * 1000;
  // However short the run, something is sent, so that no figure divides by zero.
  return (sentBytes) => sentBytes === 0 || (sentBytes < maxBytes && performance.now() < deadlineMs);
}
