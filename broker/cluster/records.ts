import { metadataKey } from '../../storage/metadata/keys.ts';
import type { Address } from '../ownership.ts';

/** `brokers/ID`, ephemeral. */
export const BROKERS = 'brokers';
/** `owners/BUNDLE`, ephemeral. */
export const OWNERS = 'owners';
/** `epochs/BUNDLE` is put by each new owner, so its version counts them. It has no value. */
export const EPOCHS = 'epochs';

export interface BrokerRecord {
  readonly id: number;
  readonly version: string;
  readonly startedAtMs: number;
  /** By protocol, with `http` and `peer`. */
  readonly addresses: Readonly<Record<string, Address>>;
  /** All of those ports speak TLS. */
  readonly isEncrypted?: true;
  /** It is handing its bundles over, and takes no more. */
  readonly isLeaving?: true;
}

export interface OwnerRecord {
  readonly bundle: number;
  readonly brokerId: number;
  /** 0 for the bundle's first owner. */
  readonly epoch: number;
}

export const brokerKey = (id: number): string => metadataKey(BROKERS, id);
export const ownerKey = (bundle: number): string => metadataKey(OWNERS, bundle);
export const epochKey = (bundle: number): string => metadataKey(EPOCHS, bundle);
/** The keys of a bundle's logs lie under this one. */
export const bundleRootKey = (bundle: number): string => metadataKey('bundles', bundle);

/** The broker's id or the bundle that a key ends in. */
export const numberIn = (key: string): number => Number(key.slice(key.lastIndexOf('/') + 1));
