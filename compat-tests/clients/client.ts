import type { PeerName } from '../peers/reference.ts';
import type { Command } from '../support/programs.ts';

/** A program of ours that drives one third-party client and prints the lines that results.ts reads. */
export interface Client {
  /** As `--only` and the report spell it. */
  name: string;
  /** Installs and builds what is needed, in `scratchDir` if it is not cached. The broker's address is appended. */
  prepare(scratchDir: string): Promise<Command>;
}

/** What a suite has started beside its main broker. */
export interface Extras {
  /** Tells the programs where to find it. */
  environment: Record<string, string>;
  stop(): Promise<unknown>;
}

/** A broker that is set up for one suite. */
export interface OwnBroker {
  /** What the programs get as their last argument. */
  endpoint: string;
  log(): string;
  stop(): Promise<unknown>;
}

/** The clients of one protocol, and how to find a broker for them. */
export interface Suite {
  /** The key of Headrace's endpoint, or `logins` for the suite that spans them. */
  protocol: 'kafka' | 'amqp' | 'native' | 'logins';
  /** Takes the place of the usual broker, and of `variable`. */
  startOwnBroker?(scratchDir: string, entry: string | undefined): Promise<OwnBroker>;
  /** Names a running broker, and carries the reference broker's address. */
  variable?: string;
  /** The real broker. `--reference` leaves out a suite that has none. */
  reference?: PeerName;
  /** The variable in which the programs find the broker's HTTP address, if they need it. */
  httpVariable?: string;
  /** Starts more brokers from Headrace's CLI `entry`, for checks that need other settings or a restart. */
  startExtras?(scratchDir: string, entry: string | undefined): Promise<Extras>;
  clients: Client[];
}
