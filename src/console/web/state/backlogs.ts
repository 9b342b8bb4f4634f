import type { Backlog, BacklogDetail, BacklogId, BacklogPage, BacklogsQuery } from '../../../admin/types.ts';
import { api } from './api.ts';
import { type Health, ProgressWatch } from './progress.ts';
import { type Resource, useResource } from './resource.ts';

export type Watched<Reader extends Backlog = Backlog> = Reader & { readonly health: Health };
export type WatchedPage = Omit<BacklogPage, 'items'> & { readonly items: readonly Watched[] };

/** One for all pages, so that what the list has seen is known to a backlog's own page. */
const watch = new ProgressWatch();

function watched<Reader extends Backlog>(backlog: Reader): Watched<Reader> {
  return { ...backlog, health: watch.look(backlog, Date.now()) };
}

export function useBacklogs(query: BacklogsQuery): Resource<WatchedPage> {
  return useResource(async (signal) => {
    const page = await api.withSignal(signal).backlogs({ ...query, positions: true });
    return { ...page, items: page.items.map(watched) };
  }, query);
}

export function useBacklog(id: BacklogId): Resource<Watched<BacklogDetail>> {
  return useResource(async (signal) => watched(await api.withSignal(signal).backlog(id)), id);
}
