import { bodyBytesOf, type Content, contentBytesOf } from '../wire/frames.ts';
import type { Lane } from './lane.ts';
import type { RunConsumer } from './queue-contents.ts';

export interface FreshRun {
  readonly contents: Content[];
  /** The length of each body. */
  readonly sizes: number[];
}

/**
 * The messages from a lane's `claimedEnd` on that can leave with no look at each: they are at hand, have never been
 * delivered, and do not expire. Nothing is claimed.
 */
export function readFreshRun(lane: Lane, consumer: RunConsumer, maxCount: number): FreshRun {
  const { backlog, claimedEnd: start } = lane;
  const count = Math.min(maxCount, consumer.credit, backlog.freshRunEnd(start) - start);
  const { framingBytes } = consumer;
  const run: FreshRun = { contents: [], sizes: [] };
  try {
    for (let index = 0, roomBytes = consumer.roomBytes; index < count && roomBytes > 0; index++) {
      const record = backlog.freshAt(start + index);
      if (!record || lane.deadlineOf(record) !== undefined) break;
      const content = lane.contentOf(record);
      run.contents.push(content);
      run.sizes.push(bodyBytesOf(content));
      roomBytes -= framingBytes + contentBytesOf(content);
    }
  } catch {
    // The run ends before a record that cannot be read. That becomes the head, where the failure is met and reported.
  }
  return run;
}
