import { z } from 'zod';
import type { BacklogAction, BacklogId, BacklogSource } from '../../../broker/operations/backlog-source.ts';
import { invalid } from '../errors.ts';
import { backlogOf } from '../kinds.ts';
import { type Call, type Route, route } from '../route.ts';
import { BacklogQuery, Moved, MoveOptions, Outcome, Replay, Seek, Settings, Skip } from '../schemas/backlogs.ts';
import { Purged } from '../schemas/messages.ts';

/** How many of a seek's moves, or of the ids that were skipped or replayed, are named in the log. */
const MAX_LOGGED = 20;

const ON_ONE = { role: 'management', query: BacklogQuery } as const;

async function ableTo<Action extends BacklogAction>(
  action: Action,
  call: Call<{ topic?: string }>,
): Promise<{ source: Pick<Required<BacklogSource>, Action>; id: BacklogId }> {
  const { source, id } = await backlogOf(call);
  if (!source[action]) throw invalid(`a ${id.kind} has no action ${action}`);
  return { source: source as Required<BacklogSource>, id };
}

export const backlogActionRoutes: readonly Route[] = [
  route(
    'PUT /backlogs/{kind}/{scope}/{name}',
    { ...ON_ONE, id: 'createBacklog', summary: 'Creates it', body: Settings },
    async (call) => {
      const { source, id } = await ableTo('create', call);
      await source.create(call.principal, id, call.body.settings);
    },
  ),
  route(
    'PATCH /backlogs/{kind}/{scope}/{name}',
    { ...ON_ONE, id: 'configureBacklog', summary: 'Changes its settings. Null removes one.', body: Settings },
    async (call) => {
      const { source, id } = await ableTo('configure', call);
      await source.configure(call.principal, id, call.body.settings);
      call.note({ settings: Object.keys(call.body.settings) });
    },
  ),
  route(
    'DELETE /backlogs/{kind}/{scope}/{name}',
    { ...ON_ONE, id: 'deleteBacklog', summary: 'Deletes it' },
    async (call) => {
      const { source, id } = await ableTo('delete', call);
      await source.delete(call.principal, id);
    },
  ),
  route(
    'POST /backlogs/{kind}/{scope}/{name}/seek',
    { ...ON_ONE, id: 'seek', summary: 'Moves its positions', body: Seek, answer: z.object({ moved: z.array(Moved) }) },
    async (call) => {
      const { source, id } = await ableTo('seek', call);
      const { moves, ...options } = call.body;
      const moved = await source.seek(call.principal, id, moves, options);
      call.note({ force: options.force, count: moved.length, moved: moved.slice(0, MAX_LOGGED) });
      return { moved };
    },
  ),
  route(
    'POST /backlogs/{kind}/{scope}/{name}/purge',
    { ...ON_ONE, id: 'purge', summary: 'Gives up all that waits', body: MoveOptions, answer: Purged },
    async (call) => {
      const { source, id } = await ableTo('purge', call);
      const purged = await source.purge(call.principal, id, call.body);
      call.note({ force: call.body.force, count: purged });
      return { purged };
    },
  ),
  route(
    'POST /backlogs/{kind}/{scope}/{name}/skip',
    { ...ON_ONE, id: 'skip', summary: 'Gives up chosen messages', body: Skip, answer: Outcome },
    async (call) => {
      const { source, id } = await ableTo('skip', call);
      const { ids, ...options } = call.body;
      const outcome = await source.skip(call.principal, id, ids, options);
      call.note({ force: options.force, count: outcome.done.length, ids: outcome.done.slice(0, MAX_LOGGED) });
      return outcome;
    },
  ),
  route(
    'POST /backlogs/{kind}/{scope}/{name}/replay',
    { ...ON_ONE, id: 'replay', summary: 'Puts chosen dead letters back', body: Replay, answer: Outcome },
    async (call) => {
      const { source, id } = await ableTo('replay', call);
      const { ids, to } = call.body;
      const outcome = await source.replay(call.principal, id, ids, to);
      call.note({ to, count: outcome.done.length, ids: outcome.done.slice(0, MAX_LOGGED) });
      return outcome;
    },
  ),
];
