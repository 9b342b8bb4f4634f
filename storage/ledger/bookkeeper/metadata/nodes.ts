import { type CreateMode, isZooKeeperError, type ZooKeeper } from '../../../zookeeper/zookeeper.ts';
import { parentOf } from './layout.ts';

export const NO_DATA = Buffer.alloc(0);
/** Other clients remove directories that are empty, perhaps the one that was just made. */
const MAX_ATTEMPTS = 8;

/** Makes the directories between `root` and the node as needed, but never `root`. */
export async function createUnder(
  zookeeper: ZooKeeper,
  root: string,
  path: string,
  data: Buffer,
  mode?: CreateMode,
): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await zookeeper.create(path, data, mode);
    } catch (error) {
      if (!isZooKeeperError(error, 'NO_NODE') || parentOf(path) === root || attempt === MAX_ATTEMPTS) throw error;
    }
    await createIfMissing(zookeeper, root, parentOf(path), NO_DATA);
  }
}

/** Whether this call made it. */
export async function createIfMissing(
  zookeeper: ZooKeeper,
  root: string,
  path: string,
  data: Buffer,
): Promise<boolean> {
  try {
    await createUnder(zookeeper, root, path, data);
    return true;
  } catch (error) {
    if (isZooKeeperError(error, 'NODE_EXISTS')) return false;
    throw error;
  }
}

/** Whether this call removed it. */
export async function deleteIfPresent(zookeeper: ZooKeeper, path: string): Promise<boolean> {
  try {
    await zookeeper.delete(path);
    return true;
  } catch (error) {
    if (isZooKeeperError(error, 'NO_NODE')) return false;
    throw error;
  }
}
