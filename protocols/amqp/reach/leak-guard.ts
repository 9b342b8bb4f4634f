import type { Principal } from '../../../broker/access.ts';
import type { Server } from '../connection/session.ts';
import { Queue } from '../queues/queue.ts';
import type { RouteChange } from '../topology/topology.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { Authors, idOf } from './authors.ts';
import { Flow } from './flow.ts';
import { type Hop, Layout } from './layout.ts';
import { mayReachTopic, type TopicOperation } from './topic-reach.ts';

type Outlet = (flow: Flow) => void;

/** A route from one topic to another, over a hop whose author lacks one of them. */
interface Leak {
  /** The same for the same two topics and author. */
  readonly id: string;
  readonly from: string;
  readonly reason: string;
}

/** Most changes are of a kind that can carry nothing into a topic, and are spared the search. */
function mayLeadToTopic(host: VirtualHost, change: RouteChange): boolean {
  const layout = new Layout(host, [change]);
  const leadsOn = (queue: Queue): boolean =>
    layout.topicOf(queue) !== undefined || layout.deadLetterOf(queue) !== undefined;
  if (change.kind === 'forwarder') return true;
  if (change.kind === 'bind') return !(change.binding.target instanceof Queue) || leadsOn(change.binding.target);
  return (
    [...change.queues.keys()].some(leadsOn) || [...change.exchanges.keys()].some((each) => layout.alternateOf(each))
  );
}

/** The topics that a message of any kind could get to by way of the change. A leak that it makes ends in one of them. */
function topicsBeyond(host: VirtualHost, layout: Layout, change: RouteChange): string[] {
  if (host.joins.isEmpty && !layout.changedQueues().some((queue) => layout.topicOf(queue) !== undefined)) return [];
  // As a search for suspects, it takes every alternate exchange.
  const flow = new Flow(host, layout, () => false);
  const enter = (item: Queue | string): void => {
    if (item instanceof Queue) flow.from('queue', item.name).ofDeadLettersFrom(item);
    else flow.from('exchange', item).ofDeadLetters({ exchange: item, routingKey: undefined });
  };
  if (change.kind === 'forwarder') enter(change.definition.exchange);
  else if (change.kind === 'bind') {
    const { target } = change.binding;
    enter(target instanceof Queue ? target : target.name);
  } else {
    for (const queue of change.queues.keys()) enter(queue);
    for (const { name } of change.exchanges.keys()) enter(name);
  }
  return [...flow.topics];
}

/** The ways by which each topic's records enter the host's exchanges. */
function outletsAfter(
  { forwarders }: Server,
  host: VirtualHost,
  layout: Layout,
  changes: readonly RouteChange[],
): Map<string, Outlet[]> {
  const outlets = new Map<string, Outlet[]>();
  const add = (topic: string, outlet: Outlet): void => {
    if (!outlets.get(topic)?.push(outlet)) outlets.set(topic, [outlet]);
  };
  const definitions = new Map(forwarders.list(host).map(({ definition }) => [definition.name, definition]));
  for (const change of changes)
    if (change.kind === 'forwarder') definitions.set(change.definition.name, change.definition);
  for (const definition of definitions.values()) add(definition.topic, (flow) => flow.ofForwarder(definition));
  const changed = layout.changedQueues();
  // Only a stream puts dead letters into its topic.
  if (!host.joins.hasStreams && !changed.some(({ type }) => type === 'stream')) return outlets;
  for (const queue of new Set([...host.joins.queues, ...changed])) {
    if (!layout.deadLetterOf(queue)) continue;
    for (const topic of new Set([...(queue.join?.topics ?? []), layout.topicOf(queue)])) {
      if (topic !== undefined) add(topic, (flow) => flow.ofDeadLettersFrom(queue));
    }
  }
  return outlets;
}

function* leaksOf(host: VirtualHost, layout: Layout, from: string, outlets: readonly Outlet[]): Generator<Leak> {
  const trace = (isSuspect: (hop: Hop) => boolean): Flow => {
    const flow = new Flow(host, layout, isSuspect);
    for (const outlet of outlets) outlet(flow);
    return flow;
  };
  const authors = new Map<string, Principal>();
  const { topics } = trace(({ author }) => {
    authors.set(idOf(author), author);
    return false;
  });
  topics.delete(from);
  for (const [id, author] of authors) {
    const mayRead = mayReachTopic(host, author, 'read', from);
    const barred = [...topics].filter((to) => !mayRead || !mayReachTopic(host, author, 'write', to));
    if (barred.length === 0) continue;
    const { suspectHops } = trace((hop) => idOf(hop.author) === id);
    for (const to of barred) {
      const made = suspectHops.get(to)?.description;
      if (made === undefined) continue;
      const reason = mayRead
        ? `may not write topic '${to}', and made ${made}, which would carry topic '${from}' to it`
        : `may not read topic '${from}', and made ${made}, which would carry it to topic '${to}'`;
      yield { id: `${from} ${to} ${id}`, from, reason: `user '${author.name}' ${reason}` };
    }
  }
}

/** Tracing a topic can walk the whole host, so only those are traced that some author could leak by way of the change. */
function leakMadeBy(
  server: Server,
  host: VirtualHost,
  authors: Authors,
  change: RouteChange,
  underWay: readonly RouteChange[],
): Leak | undefined {
  const changes = [...underWay, change];
  const after = new Layout(host, changes);
  const outlets = outletsAfter(server, host, after, changes);
  const ends = outlets.size > 0 ? topicsBeyond(host, after, change) : [];
  if (ends.length === 0) return undefined;
  const isLacked = (operation: TopicOperation, topic: string): boolean =>
    authors.some((author) => !mayReachTopic(host, author, operation, topic));
  const isEndLacked = ends.some((to) => isLacked('write', to));
  const leaks = [...outlets]
    .filter(([from]) => isEndLacked || isLacked('read', from))
    .flatMap(([from, ways]) => [...leaksOf(host, after, from, ways)]);
  if (leaks.length === 0) return undefined;
  // A right that was taken away can leave one behind, which must not block every other change.
  const before = new Layout(host, underWay);
  const sources = new Set(leaks.map(({ from }) => from));
  const known = new Set<string>();
  for (const [from, ways] of outletsAfter(server, host, before, underWay)) {
    if (sources.has(from)) for (const { id } of leaksOf(host, before, from, ways)) known.add(id);
  }
  return leaks.find(({ id }) => !known.has(id));
}

/**
 * Refuses a change, whoever makes it, that would let one topic flow into another over something that was made by a user
 * who may not read the first or write the second. No later check could tell those records from the second's own.
 */
export function guardAgainstLeaks(server: Server): void {
  server.virtualHosts.addResident({
    async open(host): Promise<void> {
      const authors = new Authors(host);
      host.guardRoutes((change, underWay) => {
        authors.note(change, underWay);
        if (authors.isEmpty || !mayLeadToTopic(host, change)) return;
        const leak = leakMadeBy(server, host, authors, change, [...underWay]);
        if (leak) throw preconditionFailed(`${leak.reason}; delete that, or make it again as another user`);
      });
    },
  });
}
