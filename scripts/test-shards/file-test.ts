// What a test file gets for `import t from 'tap'` inside a shard: the subtest that stands for that file.
import type { Test } from 'tap';

let current: Test;

export function enterFile(test: Test): void {
  current = test;
}

// A live binding, so that helpers shared by several files follow too.
export { current as default };
