import { mapInTurns } from '../../../broker/in-turns.ts';
import type {
  BacklogDetail,
  BacklogId,
  BacklogSummary,
  Caller,
  Move,
  Moved,
  MoveOptions,
  OnMissing,
  Outcome,
} from '../../../broker/operations/backlog-source.ts';
import { totalLag } from '../../../broker/operations/lag.ts';
import { parseTopicMessageId } from '../../../broker/operations/message-query.ts';
import type { MessagePage, MessageQuery } from '../../../broker/operations/messages.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { Reading } from '../../../broker/operations/topics/topic-operations.ts';
import type { TopicBacklog } from '../../../broker/topics/topic-subscriptions.ts';
import type { Server } from '../connection/session.ts';
import type { Forwarder } from '../forwarders/forwarder.ts';
import { identityOf, topicOf } from '../forwarders/forwarder-store.ts';
import { checkName, Fields } from '../management/fields.ts';
import { forwarderFromJson } from '../management/resources/forwarders.ts';
import { type Actor, authorOf, checkAll, checkPermission, needsToForward } from '../requests/permissions.ts';
import { partitionsOf } from '../topics/link-store.ts';
import { checkPolicymaker, inHost } from './host-access.ts';
import { type Listing, listingOf, planMoves, positionsOf } from './positions.ts';
import type { Settings } from './queue-settings.ts';

const LOOK = { overseer: 'monitoring', isLook: true } as const;
const KEYS = ['topic', 'exchange', 'start', 'routingKey'];

function find({ server, virtualHost: host }: Actor, name: string): Forwarder {
  const forwarder = server.forwarders.get(host, name);
  if (!forwarder) throw new OperationError('not_found', `no forwarder '${name}' in vhost '${host.name}'`);
  return forwarder;
}

async function readingsOf({ broker, definition }: Forwarder): Promise<Reading[]> {
  const topic = topicOf(broker, definition);
  if (!topic) return [];
  return mapInTurns(partitionsOf(topic), async (partition) => {
    // A partition with no cursor yet is read from its beginning.
    const position = await broker.subscriptions.positionOf(topic, partition, identityOf(definition));
    return { topic, partition, offset: 0, ...position, holdsRetention: true };
  });
}

/** The same one as the partition's feed has, so it may be changed only while the forwarder is paused. */
async function backlogOf({ broker, definition }: Forwarder, { topic, partition }: Reading): Promise<TopicBacklog> {
  const backlog = await broker.subscriptions.open(topic, partition, identityOf(definition), 'earliest');
  await (await broker.subscriptions.reach(topic, partition)).catchUp?.();
  return backlog;
}

async function summarise(
  { server }: Actor,
  forwarders: readonly Forwarder[],
  onMissing?: OnMissing,
): Promise<BacklogSummary[]> {
  const all = await positionsOf(server.broker, await mapInTurns(forwarders, readingsOf), onMissing);
  return forwarders.map((forwarder, index) => {
    const { virtualHost: scope, name, topic } = forwarder.definition;
    const { state } = forwarder.status();
    const positions = all[index] ?? [];
    const consumers = state === 'running' ? 1 : 0;
    return {
      kind: 'forwarder',
      scope,
      name,
      protocol: 'amqp',
      state,
      ...totalLag(positions),
      consumers,
      unacknowledged: null,
      topics: [topic],
      positions,
    };
  });
}

async function put(actor: Actor, name: string, given: Settings): Promise<void> {
  const fields = new Fields(given).only('a forwarder', KEYS);
  if (!fields.has('topic') || !fields.has('exchange'))
    throw new OperationError('invalid', 'a forwarder needs a topic and an exchange');
  const { routingKey = null, start = null, topic, exchange } = given;
  const settings = forwarderFromJson(
    actor.server,
    new Fields({ value: { topic, exchange, start, 'routing-key': routingKey } }),
  );
  checkAll(actor, needsToForward(actor, settings));
  await actor.server.forwarders.put(actor.virtualHost, checkName('name', name), { ...settings, user: authorOf(actor) });
}

async function skip(forwarder: Forwarder, messageIds: readonly string[], { dryRun }: MoveOptions): Promise<Outcome> {
  const readings = await readingsOf(forwarder);
  const backlogs = new Set<TopicBacklog>();
  const done: string[] = [];
  const failed: Outcome['failed'][number][] = [];
  for (const id of new Set(messageIds)) {
    const place = parseTopicMessageId(id);
    const reading = place && readings[place.partition];
    const backlog = reading && reading.topic.name === place.topic ? await backlogOf(forwarder, reading) : undefined;
    if (place && backlog?.isReady(place.offset) && (await backlog.read(place.offset))) {
      if (!dryRun) backlog.drop(place.offset);
      backlogs.add(backlog);
      done.push(id);
    } else {
      failed.push({ id, reason: 'it is not waiting to be forwarded' });
    }
  }
  await Promise.all([...backlogs].map((backlog) => backlog.flush()));
  return { done, failed };
}

/** The `forwarder` backlog source's work in this broker's virtual hosts, with the rights that the management API asks for. */
export class OwnedForwarders {
  readonly #server: Server;

  constructor(server: Server) {
    this.#server = server;
  }

  list(caller: Caller, scope: string, mayOmit: boolean): Promise<Listing> {
    return inHost(this.#server, { caller, scope, ...LOOK }, (actor) =>
      listingOf(mayOmit, (onMissing) => summarise(actor, this.#server.forwarders.list(actor.virtualHost), onMissing)),
    );
  }

  describe(caller: Caller, { scope, name }: BacklogId): Promise<BacklogDetail> {
    return inHost(this.#server, { caller, scope, ...LOOK }, async (actor) => {
      const forwarder = find(actor, name);
      const [summary] = (await summarise(actor, [forwarder])) as [BacklogSummary];
      const { topic, exchange, start, routingKey = null, user } = forwarder.definition;
      const { reason = null } = forwarder.status();
      const lastError = forwarder.lastError?.message ?? null;
      const attributes = {
        topic,
        exchange,
        start,
        routingKey,
        user: user?.name ?? null,
        reason,
        lastError,
        ...forwarder.counters,
      };
      return { ...summary, members: [], attributes, ownMessages: 0, actions: ['configure', 'seek', 'skip', 'delete'] };
    });
  }

  peek(caller: Caller, { scope, name }: BacklogId, query: MessageQuery): Promise<MessagePage> {
    return inHost(this.#server, { caller, scope, ...LOOK }, async (actor) => {
      const forwarder = find(actor, name);
      checkPermission(actor, 'read', 'topic', forwarder.definition.topic);
      return (await this.#server.broker.operations.topics()).browse(await readingsOf(forwarder), query);
    });
  }

  create(caller: Caller, { scope, name }: BacklogId, settings: Settings): Promise<void> {
    return inHost(this.#server, { caller, scope }, async (actor) => {
      checkPolicymaker(actor);
      if (name === '') throw new OperationError('invalid', 'a forwarder needs a name');
      if (this.#server.forwarders.get(actor.virtualHost, name))
        throw new OperationError('exists', `forwarder '${name}' in vhost '${scope}' exists`);
      await put(actor, name, settings);
    });
  }

  configure(caller: Caller, { scope, name }: BacklogId, settings: Settings): Promise<void> {
    return inHost(this.#server, { caller, scope }, async (actor) => {
      checkPolicymaker(actor);
      const { topic, exchange, start, routingKey = null } = find(actor, name).definition;
      await put(actor, name, { topic, exchange, start, routingKey, ...settings });
    });
  }

  seek(caller: Caller, id: BacklogId, moves: readonly Move[], options: MoveOptions): Promise<Moved[]> {
    return this.#move(caller, id, options, async (forwarder) => {
      const readings = await readingsOf(forwarder);
      const planned = await planMoves(this.#server.broker, readings, moves);
      if (!options.dryRun)
        await mapInTurns(planned, async ({ partition, to }) =>
          (await backlogOf(forwarder, readings[partition] as Reading)).seek(to),
        );
      return planned;
    });
  }

  skip(caller: Caller, id: BacklogId, messageIds: readonly string[], options: MoveOptions): Promise<Outcome> {
    return this.#move(caller, id, options, (forwarder) => skip(forwarder, messageIds, options));
  }

  delete(caller: Caller, { scope, name }: BacklogId): Promise<void> {
    return inHost(this.#server, { caller, scope, overseer: 'administrator' }, async (actor) => {
      checkPolicymaker(actor);
      find(actor, name);
      await this.#server.forwarders.delete(actor.virtualHost, name);
    });
  }

  /** Moving a forwarder decides what it publishes, so it takes the rights that defining it does. */
  #move<Result>(
    caller: Caller,
    { scope, name }: BacklogId,
    { dryRun }: MoveOptions,
    work: (forwarder: Forwarder) => Promise<Result>,
  ): Promise<Result> {
    return inHost(this.#server, { caller, scope }, async (actor) => {
      checkPolicymaker(actor);
      const forwarder = find(actor, name);
      checkAll(actor, needsToForward(actor, forwarder.definition));
      if (dryRun) return work(forwarder);
      return this.#server.forwarders.whilePaused(actor.virtualHost, forwarder, () => work(forwarder));
    });
  }
}
