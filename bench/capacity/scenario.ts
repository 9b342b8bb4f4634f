import { setTimeout as delay } from 'node:timers/promises';
import { type ConfirmChannel, connect } from 'amqplib';
import { cpuSeconds, peakResidentBytes, resetPeak, residentBytes } from '../meter.ts';
import { figure } from '../report.ts';
import type { Subject } from './subject.ts';

/** The targets are in decimal megabytes, so the figures are too. */
export const MB = 1e6;
const MAX_RESIDENT_BYTES = 200 * MB;
export const MAX_RESTART_MS = 2000;
const SETTLE_MS = 5000;

export interface Finding {
  title: string;
  value: number;
  /** Headrace fails the scenario if its value is above this. A peer is only measured. */
  limit?: number;
}

export type Note<F extends Finding = Finding> = (finding: F) => void;

export interface Scenario {
  /** Matched by `--only`. */
  name: string;
  fullSize: number;
  title(size: number): string;
  runsOnPeer?: true;
  nodeFlags?: string[];
  /** Rejects if a message is lost, damaged, early or out of order. */
  run(subject: Subject, size: number, note: Note): Promise<void>;
}

export function isMissed({ value, limit }: Finding): boolean {
  return limit !== undefined && !(value <= limit);
}

export function format(value: number): string {
  return Number.isInteger(value) ? value.toLocaleString('en-US') : figure(value);
}

export function memory(title: string, bytes: number): Finding {
  return { title: `${title}, MB`, value: bytes / MB, limit: MAX_RESIDENT_BYTES / MB };
}

/** What `work` on so many messages costs the broker, and the memory that it keeps after a rest. */
export async function measurePhase(
  { life: { pid } }: Subject,
  name: string,
  messages: number,
  work: () => Promise<void>,
): Promise<Finding[]> {
  resetPeak(pid);
  const before = { cpu: cpuSeconds(pid), ms: performance.now() };
  await work();
  const seconds = (performance.now() - before.ms) / 1000;
  await delay(SETTLE_MS);
  return [
    { title: `${name}: time, s`, value: seconds },
    { title: `${name}: broker CPU, µs a message`, value: ((cpuSeconds(pid) - before.cpu) * 1e6) / messages },
    memory(`${name}: peak resident memory`, peakResidentBytes(pid)),
    memory(`${name}: resident memory ${SETTLE_MS / 1000} s later`, residentBytes(pid)),
  ];
}

/** Lends a channel on a connection of its own. */
export async function withChannel<T>(url: string, use: (channel: ConfirmChannel) => Promise<T>): Promise<T> {
  const connection = await connect(url, { noDelay: true });
  const failed = new Promise<never>((_, reject) => connection.on('error', reject));
  const work = async (): Promise<T> => {
    const channel = await connection.createConfirmChannel();
    channel.on('error', (error) => connection.emit('error', error));
    const result = await use(channel);
    // Closing only the connection could overtake the channel's last acks.
    await channel.close();
    await connection.close();
    return result;
  };
  return Promise.race([work(), failed]);
}
