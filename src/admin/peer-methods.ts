import type { PeerMethod } from '../../broker/peers.ts';
import type { Overview, Traffic } from './types.ts';

/** What only a broker itself knows. */
export interface BrokerReport {
  readonly version: string;
  /** By its own liveness clock, so it tells one run from the next. */
  readonly startedAtMs: number;
  readonly uptimeMs: number;
  readonly alarms: Overview['alarms'];
  readonly hasStoreFailed: boolean;
  readonly traffic: Readonly<Record<string, Traffic>>;
}

export const REPORT: PeerMethod<null, BrokerReport> = { name: 'admin.report', isRepeatable: true };
/** From a session's digest to its user. */
export const RESUME_SESSION: PeerMethod<string, string | null> = { name: 'admin.resume-session', isRepeatable: true };
export const END_SESSION: PeerMethod<string, null> = { name: 'admin.end-session', isRepeatable: true };
