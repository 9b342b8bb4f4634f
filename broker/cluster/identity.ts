import { randomBytes } from 'node:crypto';
import type { SharedBackend } from '../../storage/backend.ts';
import { isStorageError, StorageError } from '../../storage/errors.ts';
import { ABSENT, type MetadataStore } from '../../storage/metadata/metadata-store.ts';
import { getOrCreate } from '../cluster-record.ts';

/** Its version is the last id that was given out. */
const BROKER_IDS = 'broker-ids';
const PEER_SECRET = 'peer-secret';
const SECRET_BYTES = 32;
const LEDGER_STORE = 'ledger-store';

/**
 * Binds the metadata to the first ledger store that it is used with. In another, a broker would find its open ledgers
 * missing and drop them as empty, or else fence and delete a stranger's that have the same ids.
 */
export async function checkLedgerStore({ metadata, ledgerStoreId }: SharedBackend): Promise<void> {
  const boundId = String((await getOrCreate(metadata, LEDGER_STORE, () => Buffer.from(ledgerStoreId))).value);
  if (boundId === ledgerStoreId) return;
  const problem = `this cluster's messages are in the BookKeeper instance ${boundId}, and --ledgers-root holds ${ledgerStoreId}`;
  const remedy =
    'give the --ledgers-root that the cluster was created with, or start a new one with another --zookeeper-root';
  throw new StorageError('UNAVAILABLE', `${problem}; ${remedy}`);
}

/** No id is used twice, so no client or peer can take a new broker for one that it knew. */
export async function newBrokerId(metadata: MetadataStore): Promise<number> {
  for (;;) {
    const lastId = (await metadata.get(BROKER_IDS))?.version ?? ABSENT;
    try {
      await metadata.commit([{ type: 'put', key: BROKER_IDS, value: Buffer.alloc(0), ifVersion: lastId }]);
      return lastId + 1;
    } catch (error) {
      if (!isStorageError(error, 'VERSION_CONFLICT')) throw error;
    }
  }
}

/** Whoever can read it could as well change the metadata, so brokers need no secret of their own to be set up. */
export async function peerSecret(metadata: MetadataStore): Promise<Buffer> {
  return (await getOrCreate(metadata, PEER_SECRET, () => randomBytes(SECRET_BYTES))).value;
}
