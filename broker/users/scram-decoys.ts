import { randomBytes } from 'node:crypto';
import { isStorageError, StorageError } from '../../storage/errors.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { ABSENT, type MetadataStore } from '../../storage/metadata/metadata-store.ts';
import {
  fromSaltedPassword,
  hmac,
  MIN_ITERATIONS,
  type ScramAlgorithm,
  type ScramCredential,
  saltOf,
} from './scram.ts';
import { DECOY_SECRET } from './user-records.ts';

/**
 * SCRAM tells a client the user's salt before the client has proved anything. A name that has no credential is given
 * a salt too, which must be as constant as a real one: the same on every broker, and after a restart.
 */
export class ScramDecoys {
  readonly #metadata: MetadataStore;
  readonly #candidate = randomBytes(32);
  #secret: Promise<Buffer> | undefined;

  constructor(metadata: MetadataStore) {
    this.#metadata = metadata;
  }

  /** No password matches it. */
  async of(name: string, algorithm: ScramAlgorithm): Promise<ScramCredential> {
    this.#secret ??= this.#agreeOnSecret().catch((error: unknown) => {
      this.#secret = undefined;
      // Logins go on while the store takes no writes, since that is when an operator needs to log in.
      if (error instanceof StorageError) return this.#candidate;
      throw error;
    });
    const salt = saltOf(hmac(algorithm, await this.#secret, name));
    return fromSaltedPassword({ algorithm, iterations: MIN_ITERATIONS, salt }, randomBytes(32));
  }

  async #agreeOnSecret(): Promise<Buffer> {
    const entry = await this.#metadata.get(DECOY_SECRET);
    if (entry) return Buffer.from(parseJson<string>(entry), 'base64');
    try {
      await this.#metadata.commit([putJson(DECOY_SECRET, this.#candidate.toString('base64'), ABSENT)]);
      return this.#candidate;
    } catch (error) {
      if (isStorageError(error, 'VERSION_CONFLICT')) return this.#agreeOnSecret();
      throw error;
    }
  }
}
