import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { isStorageError } from '../../../storage/errors.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { ABSENT, type MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import type { Content } from '../wire/frames.ts';

const SECRET_KEY = metadataKey('amqp', 'seal-secret');
const SECRET_BYTES = 32;
const SIGNATURE_BYTES = 16;

/** The secret behind every `Seal`, which is made on first use and lasts as long as the data. */
export async function loadSealSecret(metadata: MetadataStore): Promise<Buffer> {
  const stored = await metadata.get(SECRET_KEY);
  if (stored) return stored.value;
  const value = randomBytes(SECRET_BYTES);
  try {
    await metadata.commit([{ type: 'put', key: SECRET_KEY, value, ifVersion: ABSENT }]);
    return value;
  } catch (error) {
    if (isStorageError(error, 'VERSION_CONFLICT')) return loadSealSecret(metadata);
    throw error;
  }
}

/**
 * Proves that an AMQP publisher sent these properties, with this body, to this topic. Signing what we write, instead of
 * screening what others write, costs a Kafka produce nothing and lets clients copy records with all their headers.
 */
export class Seal {
  readonly #key: Buffer;

  constructor(secret: Buffer, topicId: string) {
    this.#key = createHmac('sha256', secret).update(topicId).digest();
  }

  /** The signature, the address and the properties, in base64 because a native property has to be text. */
  close(address: Buffer, properties: Buffer, body: readonly Buffer[]): Buffer {
    const head = Buffer.concat([address, properties]);
    return Buffer.from(Buffer.concat([this.#sign(head, body), head]).toString('base64url'));
  }

  /** Undefined unless `close` made `sealed` for this body. */
  open(sealed: Buffer, body: Buffer): Content | undefined {
    const bytes = Buffer.from(sealed.toString('latin1'), 'base64url');
    const head = bytes.subarray(SIGNATURE_BYTES);
    if (head.length === 0 || !timingSafeEqual(bytes.subarray(0, SIGNATURE_BYTES), this.#sign(head, [body]))) {
      return undefined;
    }
    const keyStart = 1 + head.readUInt8(0);
    const addressEnd = keyStart + 1 + head.readUInt8(keyStart);
    return { address: head.subarray(0, addressEnd), properties: head.subarray(addressEnd), body };
  }

  #sign(head: Buffer, body: readonly Buffer[]): Buffer {
    // The length keeps bytes from being moved between the properties and the body.
    const hmac = createHmac('sha256', this.#key).update(`${head.length}:`).update(head);
    for (const part of body) hmac.update(part);
    return hmac.digest().subarray(0, SIGNATURE_BYTES);
  }
}
