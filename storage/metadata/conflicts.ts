import { isStorageError } from '../errors.ts';

/** Makes a change again when another writer's came between its reads and its commit. The last conflict is thrown. */
export async function untilNoConflict<Result>(maxAttempts: number, change: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await change();
    } catch (error) {
      if (!isStorageError(error, 'VERSION_CONFLICT') || attempt === maxAttempts) throw error;
    }
  }
}
