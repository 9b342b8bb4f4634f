import type { BrokerOptions, Duration } from '../config/broker-options.ts';
import type { EndpointVariables } from '../endpoint-variables.ts';
import type { Endpoints } from '../startup/broker-run.ts';

export interface TestBrokerOptions extends Omit<BrokerOptions, 'profile'> {
  /** Runs the broker in a process of its own, where the test's fake timers cannot reach it. */
  readonly childProcess?: boolean;
}

export interface AttachOptions {
  /** PEM certificates to trust, in place of the system's. */
  readonly ca?: string;
}

export interface WaitOptions {
  /** In real time, whatever the test has faked. 4 s by default, and at most 100 s. */
  readonly timeout?: Duration;
}

/** Text is stored as UTF-8. */
export type Bytes = string | Uint8Array;

type Body =
  { readonly value: Bytes | null; readonly json?: never } | { readonly json: unknown; readonly value?: never };

export type TopicSeed =
  | Bytes
  | (Body & {
      /** Picks the partition, as with Java's client and kafkajs. */
      readonly key?: Bytes | null;
      readonly headers?: Readonly<Record<string, Bytes | null>>;
      readonly partition?: number;
      readonly timestampMs?: number;
    });

/** Under amqplib's names. */
export interface AmqpProperties {
  readonly contentType?: string;
  readonly contentEncoding?: string;
  /** Seeds are persistent, which is 2, unless this is 1. */
  readonly deliveryMode?: number;
  readonly priority?: number;
  readonly correlationId?: string;
  readonly replyTo?: string;
  /** The message's TTL in milliseconds, as text. */
  readonly expiration?: string;
  readonly messageId?: string;
  /** In seconds. */
  readonly timestamp?: number;
  readonly type?: string;
  readonly userId?: string;
  readonly appId?: string;
  readonly clusterId?: string;
}

type AmqpContent = Body & {
  readonly headers?: Readonly<Record<string, unknown>>;
  readonly properties?: AmqpProperties;
};

export type QueueSeed = Bytes | AmqpContent;
export type ExchangeSeed = Bytes | (AmqpContent & { readonly routingKey?: string });

export interface Message<Json = unknown> {
  readonly value: Buffer | null;
  /** The value as UTF-8, and empty for none. */
  readonly text: string;
  /** The value parsed, and undefined if it is not JSON. */
  readonly json: Json;
  readonly timestampMs: number;
}

/** A key or a header is text where it is UTF-8. */
export interface TopicMessage<Json = unknown> extends Message<Json> {
  readonly key: string | Buffer | null;
  readonly headers: Record<string, string | Buffer | null>;
  readonly partition: number;
  readonly offset: number;
}

export interface QueueMessage<Json = unknown> extends Message<Json> {
  readonly exchange: string;
  readonly routingKey: string;
  readonly headers: Record<string, unknown>;
  readonly properties: AmqpProperties;
  /** A consumer has it, and has not acknowledged it. */
  readonly isHeld: boolean;
}

export interface TestTopic<Json = unknown> {
  /** `config` is under Kafka's names, such as `retention.ms`. */
  create(options?: {
    readonly partitions?: number;
    readonly config?: Readonly<Record<string, string | number | boolean>>;
  }): Promise<void>;
  /** Creates the topic if it is missing. Resolves once the messages are stored, to where each is. */
  seed(messages: readonly TopicSeed[]): Promise<{ partition: number; offset: number }[]>;
  /** What a consumer of committed records would read, by partition and offset. It consumes nothing. */
  messages(): Promise<TopicMessage<Json>[]>;
  /** Resolves to `messages()` once there are at least this many. */
  waitForMessages(count: number, options?: WaitOptions): Promise<TopicMessage<Json>[]>;
}

export interface TestQueue<Json = unknown> {
  /** Durable by default. `arguments` are those of `queue.declare`, such as `x-message-ttl`. */
  create(options?: {
    readonly durable?: boolean;
    readonly arguments?: Readonly<Record<string, unknown>>;
  }): Promise<void>;
  /** The queue must exist, since one made with guessed arguments would fail the application's own declaration. */
  seed(messages: readonly QueueSeed[]): Promise<void>;
  /** All that is not acknowledged, next first. It consumes nothing and sets no redelivered flag. */
  messages(): Promise<QueueMessage<Json>[]>;
  /** Resolves to `messages()` once the queue holds at least this many. */
  waitForMessages(count: number, options?: WaitOptions): Promise<QueueMessage<Json>[]>;
  /** Until the queue exists, and has nothing ready or unacknowledged. */
  waitUntilDrained(options?: WaitOptions): Promise<void>;
}

export interface TestExchange {
  /** Publishes through its bindings. It fails if a message reaches no queue. */
  seed(messages: readonly ExchangeSeed[]): Promise<void>;
}

export interface TestGroup {
  /** Until its members fetch every partition, after which even one that starts at the end misses nothing. */
  waitUntilFetching(options?: WaitOptions): Promise<void>;
  /** Until it has committed all that its topics hold, which must be something. */
  waitUntilCaughtUp(options?: WaitOptions): Promise<void>;
  /** Makes its members rejoin. */
  rebalance(): Promise<void>;
}

/** The common ones. Any other of the three protocols works too, and a mistaken one is refused. */
export type RequestType =
  | 'Produce'
  | 'Fetch'
  | 'Metadata'
  | 'OffsetCommit'
  | 'JoinGroup'
  | 'Heartbeat'
  | 'EndTxn'
  | 'basic.publish'
  | 'basic.consume'
  | 'basic.ack'
  | 'queue.declare'
  | 'connection.open'
  | 'Send'
  | 'Subscribe'
  | (string & {});

/** A request must fit all that is given. */
export interface FaultTarget {
  readonly request?: RequestType;
  readonly topic?: string;
  readonly queue?: string;
  readonly exchange?: string;
  /** A Kafka group or a native subscription. */
  readonly group?: string;
  /** Once by default. */
  readonly times?: number | 'always';
}

export type FaultEffect =
  /** Nothing is done, and the answer is the protocol's error of this name or number. */
  | { readonly effect: 'error'; readonly code: string | number }
  /** The request waits, for this long or until the fault is cleared. `block` also sends AMQP's `connection.blocked`. */
  | { readonly effect: 'delay' | 'block'; readonly for?: Duration }
  /** Nothing is done, and the connection is cut. */
  | { readonly effect: 'disconnect' }
  /** The work is done, and the connection is cut in place of the reply. */
  | { readonly effect: 'drop-reply' }
  /** An AMQP publish is not stored, and gets `basic.nack`. */
  | { readonly effect: 'nack' }
  /** The request's group starts to rebalance just before it is handled. */
  | { readonly effect: 'rebalance' }
  /** The broker crashes before it does anything about the request, and restarts at once. */
  | { readonly effect: 'crash' };

export type FaultSpec = FaultTarget & FaultEffect;

export interface TestFault extends AsyncDisposable {
  /** How often it has fired. */
  fired(): Promise<number>;
  /** Until it has fired at least this often, which is once by default. */
  waitUntilFired(times?: number, options?: WaitOptions): Promise<void>;
  /** It fires no more, and the requests that it holds go on. */
  clear(): Promise<void>;
}

/** The clock of TTLs, delays and retention. It runs with real time, plus what it has been advanced by. */
export interface TestBrokerClock {
  /** Milliseconds since the Unix epoch. */
  now(): Promise<number>;
  /** Fires all that falls due, in order, and resolves once the effects can be seen. No connection or member expires. */
  advance(by: Duration): Promise<void>;
}

export interface TestBroker extends AsyncDisposable {
  readonly endpoints: Endpoints;
  /** The variables that `headrace exec` sets, for a program that the test starts. */
  readonly env: EndpointVariables;
  readonly clock: TestBrokerClock;
  topic<Json = unknown>(name: string, options?: { readonly namespace?: string }): TestTopic<Json>;
  queue<Json = unknown>(name: string, options?: { readonly virtualHost?: string }): TestQueue<Json>;
  exchange(name: string, options?: { readonly virtualHost?: string }): TestExchange;
  /** A Kafka consumer group. */
  group(name: string): TestGroup;
  /** Sets a fault. One that could never fire is refused. */
  fault(spec: FaultSpec): Promise<TestFault>;
  /** Removes all topics, queues, groups and faults, and sets the clock back. Clients stay connected, and users stay. */
  reset(): Promise<void>;
  /** As `kill -9`: clients get no goodbye, and the ports stay closed until `restart()` or `reset()`. */
  crash(): Promise<void>;
  /** Starts again on the same ports and data, after a crash if there has been none. */
  restart(): Promise<void>;
  /** Leaves no handle open. A broker that was only attached to goes on running. Safe to call again. */
  stop(): Promise<void>;
}

/** What every method rejects with when the broker refuses. */
export interface TestBrokerError extends Error {
  readonly name: 'TestBrokerError';
  /** Such as `timeout`, `invalid`, `not_found`, `crashed` or `unreachable`. */
  readonly code: string;
}
