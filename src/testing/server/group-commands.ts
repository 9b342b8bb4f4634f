import type { BacklogDetail, BacklogId } from '../../../broker/operations/backlog-source.ts';
import { DEFAULT_NAMESPACE } from '../../../broker/topics/topics.ts';
import type { TestControls } from '../../../protocols/interceptor.ts';
import { counted, quoted } from '../../printable.ts';
import { describeBacklog } from './backlogs.ts';
import { type Command, command, invalid, Name } from './command.ts';
import type { Control } from './control.ts';
import { Timeout, waitFor } from './waiting.ts';

type GroupControls = Required<Pick<TestControls, 'rebalance' | 'notFetching'>>;

const idOf = (name: string): BacklogId => ({ kind: 'group', scope: DEFAULT_NAMESPACE, name });

async function groupsOf(control: Control): Promise<GroupControls> {
  control.checkSingleNode("see a group's fetches or make it rebalance");
  return (await control.handlers()).get('kafka') as GroupControls;
}

/** A group that reads nothing, or only empty topics, has no lag. A test that went on from there would prove nothing. */
function behind({ positions, state, consumers }: BacklogDetail): string[] {
  const members = `it is ${state}, with ${counted(consumers, 'member')}`;
  if (positions.length === 0) return ['it has neither partitions nor committed offsets', members];
  if (positions.every(({ endOffset }) => endOffset === 0)) return ['nothing has been written to its topics', members];
  const lines = positions
    .filter(({ messages }) => messages > 0)
    .map(({ topic, partition, messages, offset, endOffset }) => {
      const place = offset === null ? 'nothing committed' : `committed ${offset}`;
      return `${topic}[${partition}] is ${counted(messages, 'message')} behind (${place}, end ${endOffset})`;
    });
  // In a rebalance it may be about to get partitions that it has never read.
  return lines.length > 0 || (consumers > 0 && state !== 'Stable') ? [...lines, members] : [];
}

export const groupCommands: Record<string, Command> = {
  'group/wait-until-fetching': command({ group: Name, timeout: Timeout }, (control, { group, timeout }) =>
    waitFor(control, `the group ${quoted(group)} to fetch all its partitions`, timeout, async () => {
      const groups = await groupsOf(control);
      await describeBacklog(control.view, idOf(group));
      return groups.notFetching(group);
    }),
  ),

  'group/wait-until-caught-up': command({ group: Name, timeout: Timeout }, (control, { group, timeout }) =>
    waitFor(control, `the group ${quoted(group)} to catch up`, timeout, async () =>
      behind(await describeBacklog(control.view, idOf(group))),
    ),
  ),

  'group/rebalance': command({ group: Name }, (control, { group }) =>
    control.attempt(async (view) => {
      const groups = await groupsOf(control);
      const { consumers } = await describeBacklog(view, idOf(group));
      if (consumers === 0) throw invalid(`the group ${quoted(group)} has no members to rebalance`);
      await groups.rebalance(group);
      return undefined;
    }),
  ),
};
