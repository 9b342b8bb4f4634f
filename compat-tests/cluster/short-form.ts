// What `npm run test:cluster -- --short` runs. A list of what is in, so that a new test file does not lengthen it.
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { filesIn } from '../support/run-tests.ts';

const COMPAT_TESTS = fileURLToPath(new URL('..', import.meta.url));

/**
 * The files that reach another broker, the bookies or ZooKeeper in a way of their own. Most others test what one broker
 * does in its memory, and `npm test` runs those.
 */
const SHORT_FORM = {
  cluster: [
    ...['bookkeeper-contract', 'bookkeeper-failures', 'operations', 'scale-out'],
    ...['zookeeper-contract', 'zookeeper-sharing'],
  ],
  kafka: [
    ...['admin', 'committed-offsets', 'compaction', 'consumers', 'fetch', 'group-admin', 'idempotence'],
    ...['leader-epochs', 'list-offsets', 'produce', 'topics', 'transactions'],
  ],
  amqp: [
    ...['acknowledgements', 'bad-frames', 'consuming', 'content', 'dead-letters', 'handshake', 'permissions'],
    ...['publishing', 'queue-lifetimes', 'streams', 'transactions'],
    ...['management/access', 'management/broker', 'management/definitions', 'management/queues'],
  ],
  native: ['client', 'deduplication', 'large-records', 'subscriptions'],
  together: ['joined-queues', 'pairs', 'topic-policies'],
};

export type Folder = keyof typeof SHORT_FORM;

const suffixIn = (folder: Folder): string => (folder === 'cluster' ? '.cluster.ts' : '.test.ts');
const nameIn = (folder: Folder, file: string): string =>
  relative(COMPAT_TESTS + folder, file).slice(0, -suffixIn(folder).length);

export function testFilesIn(folder: Folder, isShort = false): string[] {
  const files = filesIn(folder, suffixIn(folder));
  if (!isShort) return files;
  return SHORT_FORM[folder].map((name) => {
    const file = files.find((each) => nameIn(folder, each) === name);
    if (!file) throw new Error(`The short form names ${folder}/${name}, which is no test file`);
    return file;
  });
}

/** A line for each folder, with the files that only the long form runs. */
export function describeLeftOut(): string {
  const lineOf = (folder: Folder): string => {
    const names = testFilesIn(folder).map((file) => nameIn(folder, file));
    return `  ${folder}: ${names.filter((name) => !SHORT_FORM[folder].includes(name)).join(', ')}`;
  };
  return (Object.keys(SHORT_FORM) as Folder[]).map(lineOf).join('\n');
}
