import type { z } from 'zod';
import type { BacklogSummary } from '../../../broker/operations/backlog-source.ts';
import { totalLag } from '../../../broker/operations/lag.ts';
import { HttpError } from '../../../protocols/http.ts';
import { asHttpError } from '../errors.ts';
import { backlogOf, ofKind } from '../kinds.ts';
import { messagePageJson, messageQueryOf } from '../message-json.ts';
import { paged } from '../paging.ts';
import { unownedBundles } from '../reports.ts';
import { type Call, type Route, route } from '../route.ts';
import { BacklogDetail, BacklogMessageQuery, BacklogPage, BacklogQuery, BacklogsQuery } from '../schemas/backlogs.ts';
import { MessagePage } from '../schemas/messages.ts';
import type * as Json from '../types.ts';

type Listing = Call<z.output<typeof BacklogsQuery>>;

/** One kind that cannot be listed must not hide the others, since this view is needed most when something is wrong. */
async function gather(
  { broker, principal, query, request }: Listing,
  problems: Set<string>,
): Promise<BacklogSummary[]> {
  const { backlogs } = broker.operations;
  const onMissing = (problem: string): void => void problems.add(problem);
  // No broker lists the groups and subscriptions of such a bundle, so no source can tell that they are missing.
  for (const problem of unownedBundles(broker.ownership)) onMissing(problem);
  const listOf = async (kind: string): Promise<BacklogSummary[]> =>
    (await ofKind(backlogs, kind)).list(principal, { scope: query.scope, onMissing });
  if (query.kind !== undefined) return listOf(query.kind);
  const lists = backlogs.kinds.map((kind) =>
    listOf(kind).catch((err: unknown) => {
      const refusal = asHttpError(err);
      const isRefusal = refusal instanceof HttpError;
      if (!isRefusal) request.logger.error({ err, kind }, 'could not list backlogs');
      onMissing(`Each ${kind} is missing: ${isRefusal ? refusal.message : "see the broker's log"}`);
      return [];
    }),
  );
  return (await Promise.all(lists)).flat();
}

function reads({ positions, topics }: BacklogSummary, { topic, namespace }: Listing['query']): boolean {
  if (namespace === undefined) return topic === undefined || topics.includes(topic);
  return positions.some((position) => position.namespace === namespace && position.topic === (topic ?? position.topic));
}

async function list(call: Listing): Promise<Json.BacklogPage> {
  const { query, searches, principal } = call;
  const problems = new Set<string>();
  const all = await searches.run(principal.name, () => gather(call, problems));
  const readers = all.filter((backlog) => reads(backlog, query));
  const { page, matches } = paged(readers, query, ['name', 'topic'], ['kind', 'scope']);
  return {
    items: query.positions ? page.items : page.items.map((backlog) => ({ ...backlog, positions: undefined })),
    total: page.total,
    totals: totalLag(matches.filter(({ isRetention }) => !isRetention)),
    problems: [...problems],
  };
}

export const backlogRoutes: readonly Route[] = [
  route(
    'GET /backlogs',
    {
      id: 'backlogs',
      role: 'management',
      summary: 'Groups, queues, forwarders and subscriptions, with how far behind they are',
      query: BacklogsQuery,
      answer: BacklogPage,
    },
    list,
  ),
  route(
    'GET /backlogs/{kind}/{scope}/{name}',
    {
      id: 'backlog',
      role: 'management',
      summary: 'One, with its positions and consumers',
      query: BacklogQuery,
      answer: BacklogDetail,
    },
    async (call) => {
      const { source, id } = await backlogOf(call);
      return source.describe(call.principal, id);
    },
  ),
  route(
    'GET /backlogs/{kind}/{scope}/{name}/messages',
    {
      id: 'backlogMessages',
      role: 'management',
      summary: 'Searches what waits, next first, and consumes nothing',
      query: BacklogMessageQuery,
      answer: MessagePage,
    },
    async (call) => {
      const { principal, searches } = call;
      const { source, id } = await backlogOf(call, { isSearch: true });
      const query = messageQueryOf(call.query);
      return messagePageJson(await searches.run(principal.name, () => source.peek(principal, id, query)));
    },
  ),
];
