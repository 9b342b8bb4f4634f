import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';

/** An operation is invoked, and then succeeds, is known to have had no effect, or ends with nobody knowing. */
export type Step = 'invoke' | 'ok' | 'fail' | 'unknown';

interface Done {
  /** One client, for as long as it is owed an order: a producer, an AMQP channel, a consumer's assignment. */
  process: string;
  type: Step;
}

interface OfMessage extends Done {
  /** `WORKLOAD/PART`: a partition, or those of a queue's messages that keep their order. */
  stream: string;
  /** The message's body, which no other message has. */
  value: string;
}

export interface Write extends OfMessage {
  f: 'write';
  /** Where the broker said that it put the message. */
  offset?: number;
  transaction?: string;
}

export interface Read extends OfMessage {
  f: 'read';
  offset: number;
  /** A reader only moves forward. A subscription may repeat itself. The last read covers the whole partition. */
  via: 'reader' | 'subscription' | 'last';
}

export interface Ending extends Done {
  f: 'commit' | 'abort';
  transaction: string;
}

/** A group's position in one partition, which is the `stream`. -1 stands for none. */
export interface OffsetCall extends Done {
  f: 'store-offset' | 'load-offset';
  stream: string;
  offset?: number;
}

/** An ack is `ok` once the broker has confirmed the close of its channel. */
export interface QueueCall extends OfMessage {
  f: 'publish' | 'deliver' | 'ack';
  redelivered?: boolean;
}

/** What was done to the cluster, and what clients complained of. Only a client that has to `give-up` is an anomaly. */
export interface Remark extends Done {
  f: 'fault' | 'error' | 'give-up';
  text: string;
}

export type Operation = Write | Read | Ending | OffsetCall | QueueCall | Remark;
export type Recorder = (operation: Operation) => void;

/** Operations in the order in which they were reported. Within a workload, that agrees with real time. */
export type History = readonly Operation[];

export const workloadOf = (stream: string): string => stream.slice(0, stream.indexOf('/'));

/** A line of JSON for each operation, stamped so that it can be laid beside the brokers' logs. */
export function openHistoryFile(path: string): { record: Recorder; close(): void } {
  let descriptor: number | undefined = openSync(path, 'w');
  return {
    record: (operation) => {
      if (descriptor !== undefined) writeSync(descriptor, `${JSON.stringify({ at: new Date(), ...operation })}\n`);
    },
    close: () => {
      if (descriptor !== undefined) closeSync(descriptor);
      descriptor = undefined;
    },
  };
}

export function readHistoryFile(path: string): History {
  const lines = readFileSync(path, 'utf8').split('\n');
  return lines.filter((line) => line !== '').map((line) => JSON.parse(line));
}
