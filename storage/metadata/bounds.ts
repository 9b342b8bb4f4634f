import { MAX_KEY_BYTES, MAX_VALUE_BYTES, type MetadataWrite } from './metadata-store.ts';

/** Printable ASCII but for `/`, in segments joined by `/`. */
const KEY = /^[ -.0-~]+(?:\/[ -.0-~]+)*$/;

export function checkKey(key: string): void {
  if (key.length > MAX_KEY_BYTES) {
    throw new RangeError(`a metadata key of ${key.length} bytes is over the limit of ${MAX_KEY_BYTES}`);
  }
  if (!KEY.test(key)) throw new RangeError(`${JSON.stringify(key)} is not a metadata key: build it with metadataKey`);
}

/** The parent of the top-level keys is the empty string. */
export function checkParent(parent: string): void {
  if (parent !== '') checkKey(parent);
}

export function checkWrite(write: MetadataWrite): void {
  checkKey(write.key);
  if (write.type === 'put' && write.value.length > MAX_VALUE_BYTES) {
    const size = `${write.value.length} bytes is over the limit of ${MAX_VALUE_BYTES}`;
    throw new RangeError(`the value for the metadata key ${write.key} of ${size}`);
  }
}
