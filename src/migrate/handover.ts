import { type AdminClient, AdminError } from '../admin/client.ts';
import type { BacklogDetail, BacklogId, Move, Moved } from '../admin/types.ts';
import { CommandFailure, ExitCode } from '../cli/command-line.ts';
import { confirm } from '../cli/output/confirm.ts';
import { table } from '../cli/output/table.ts';
import { withAdmin } from '../cli/remote/admin.ts';
import type { RemoteFlags } from '../cli/remote/remote.ts';
import { TargetQueue } from './drain/target-queue.ts';
import { ManagementApi } from './management-api.ts';
import { retryQueuesOf } from './retry-queues.ts';

/** Kafka clients see the topics of no other virtual host. */
const VHOST = '/';
const NAMESPACE = 'public/default';

export interface HandoverFlags extends RemoteFlags {
  readonly queue: string;
  readonly group: string;
  readonly back?: boolean;
  readonly ignoreRetries?: boolean;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

interface Tally {
  /** By the reader that takes over, although the one or the other has dealt with them. */
  readonly seenTwice: number;
  /** That reader moves on over these, which lie below the other's position. */
  readonly passed: number;
}

export interface HandoverReport extends Tally {
  readonly dryRun: boolean;
  readonly topic: string;
  readonly from: string;
  readonly to: string;
  readonly partitions: readonly (Tally & Pick<Moved, 'partition' | 'from' | 'to'>)[];
}

interface Handover {
  readonly topic: string;
  readonly giver: BacklogDetail;
  readonly taker: BacklogId;
  readonly moves: readonly Move[];
}

const inTheWay = (reason: string): CommandFailure => new CommandFailure(reason, ExitCode.conflict);

/** While either side is read, its position is out of date as soon as it is known. */
function checkIdle({ kind, name, consumers, unacknowledged }: BacklogDetail): void {
  if (consumers > 0 || unacknowledged) throw inTheWay(`the ${kind} ${name} is being read; stop its consumers first`);
}

function topicOf({ name, topics, positions }: BacklogDetail): string {
  const [topic] = topics;
  if (topic === undefined || positions.length === 0) {
    throw new CommandFailure(`the queue ${name} has no position in a topic; a classic or quorum queue must join one`);
  }
  if (new Set(topics).size > 1) throw inTheWay(`the queue ${name} still reads a topic that it has left; let it finish`);
  return topic;
}

async function toGroup(client: AdminClient, api: ManagementApi, flags: HandoverFlags): Promise<Handover> {
  // First, so that a message which comes back in between is seen in one place or the other.
  const retries = flags.ignoreRetries ? [] : await retryQueuesOf(api, VHOST, flags.queue);
  const queue = await client.backlog({ kind: 'queue', scope: VHOST, name: flags.queue });
  const topic = topicOf(queue);
  checkIdle(queue);
  if (queue.ownMessages > 0) {
    throw inTheWay(
      `the queue holds ${queue.ownMessages} messages that are not in the topic, so the group would never get them; ` +
        "let the queue's consumers finish those first",
    );
  }
  if (retries.length > 0) {
    throw inTheWay(
      `messages in ${retries.join(', ')} can come back to the queue, where the group would never get them; ` +
        'wait for those, or add --ignore-retries',
    );
  }
  const taker = { kind: 'group', scope: NAMESPACE, name: flags.group };
  const group = await client.backlog(taker).catch((error: unknown) => {
    if (!(error instanceof AdminError) || error.status !== 404) throw error;
  });
  if (group) checkIdle(group);
  const offsets = new Map(queue.positions.map(({ partition, offset }) => [partition, offset]));
  const { partitions } = await client.topic({ name: topic });
  // A group starts a partition in which it has no offset wherever its client says, by default at the end.
  const moves = partitions.map(({ partition }): Move => {
    const offset = offsets.get(partition) ?? null;
    return { topic, partition, to: offset === null ? 'earliest' : { offset } };
  });
  return { topic, giver: queue, taker, moves };
}

/** In a partition where the group has committed nothing, the queue stays where it is. */
async function toQueue(client: AdminClient, flags: HandoverFlags): Promise<Handover> {
  const taker = { kind: 'queue', scope: VHOST, name: flags.queue };
  const queue = await client.backlog(taker);
  const group = await client.backlog({ kind: 'group', scope: NAMESPACE, name: flags.group });
  const topic = topicOf(queue);
  for (const side of [group, queue]) checkIdle(side);
  const moves = group.positions.flatMap(({ topic: name, partition, offset }): Move[] =>
    name === topic && offset !== null ? [{ topic, partition, to: { offset } }] : [],
  );
  if (moves.length === 0) throw new CommandFailure(`the group ${group.name} has committed nothing in ${topic}`);
  return { topic, giver: group, taker, moves };
}

function reportOf({ topic, giver, taker }: Handover, moved: readonly Moved[], dryRun: boolean): HandoverReport {
  const ahead = giver.positions.filter((position) => position.topic === topic);
  const partitions = moved.map(({ partition, from, to, repeated, skipped }) => {
    const acknowledgedAhead = ahead.find((position) => position.partition === partition)?.acknowledgedAhead ?? 0;
    // A reader with no position has seen nothing, and was to see nothing.
    const [again, passed] = from === null ? [0, 0] : [repeated, skipped];
    return { partition, from, to, seenTwice: acknowledgedAhead + again, passed };
  });
  const total = (count: keyof Tally): number => partitions.reduce((sum, each) => sum + each[count], 0);
  const sides = { from: `${giver.kind} ${giver.name}`, to: `${taker.kind} ${taker.name}` };
  return { dryRun, topic, ...sides, seenTwice: total('seenTwice'), passed: total('passed'), partitions };
}

/** A queue that has been handed over is given a limit of 0, and would drop all that it is handed back. */
async function checkRoom(api: ManagementApi, queue: string, { seenTwice, passed }: Tally): Promise<void> {
  const room = (await TargetQueue.find(api, VHOST, queue))?.state.room ?? Number.POSITIVE_INFINITY;
  const regained = seenTwice - passed;
  if (regained <= room) return;
  throw inTheWay(
    `the queue has room for ${room} of the ${regained} messages that it would get back; lift its length limit`,
  );
}

export function handoverText({ dryRun, topic, from, to, seenTwice, partitions }: HandoverReport): string {
  const rows = partitions.map((each) => [each.partition, each.from, each.to, each.seenTwice, each.passed]);
  const outcome = dryRun ? `Dry run: the ${to} would read` : `The ${to} reads`;
  return (
    `${table(['PARTITION', 'FROM', 'TO', 'SEEN TWICE', 'PASSED'], rows)}\n\n` +
    `${outcome} ${topic} from where the ${from} stopped. Messages seen twice: ${seenTwice}.\n`
  );
}

export function handOver(flags: HandoverFlags): Promise<HandoverReport> {
  return withAdmin(flags, async (client, remote) => {
    const api = new ManagementApi(remote);
    const handover = await (flags.back ? toQueue(client, flags) : toGroup(client, api, flags));
    const seek = async (dryRun: boolean): Promise<HandoverReport> =>
      reportOf(handover, (await client.seek(handover.taker, handover.moves, { dryRun })).moved, dryRun);
    const planned = await seek(true);
    if (flags.back) await checkRoom(api, flags.queue, planned);
    if (!flags.dryRun && !flags.yes && planned.passed > 0) {
      await confirm(
        'move it on',
        `The ${planned.to} will pass ${planned.passed} messages that the ${planned.from} is beyond.`,
      );
    }
    return flags.dryRun ? planned : seek(false);
  });
}
