import { range } from '../load/bytes.ts';

/** Serves each number below `count` in order, at most `width` of them at a time. */
export async function sideBySide(count: number, width: number, serve: (index: number) => Promise<void>): Promise<void> {
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < count) await serve(next++);
  };
  await Promise.all(range(width).map(work));
}
