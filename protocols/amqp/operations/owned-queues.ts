import type {
  BacklogDetail,
  BacklogId,
  BacklogSummary,
  Caller,
  Move,
  Moved,
  MoveOptions,
  Outcome,
} from '../../../broker/operations/backlog-source.ts';
import type { MessagePage, MessageQuery } from '../../../broker/operations/messages.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { Server } from '../connection/session.ts';
import type { Queue } from '../queues/queue.ts';
import {
  type Actor,
  authorOf,
  checkAll,
  checkPermission,
  needsToDeclareQueue,
  needsToTake,
} from '../requests/permissions.ts';
import { deleteQueue } from '../requests/queue.ts';
import type { TopicLane } from '../topics/topic-lane.ts';
import { checkNotReserved, describe } from '../topology/names.ts';
import { Claims } from './claims.ts';
import { checkPolicymaker, inHost } from './host-access.ts';
import { peek } from './peek.ts';
import { type Listing, listingOf, planMoves } from './positions.ts';
import { configure, declarationOf, type Settings } from './queue-settings.ts';
import { detailOf, joinedLinkOf, readingsOf, summarise } from './queue-summaries.ts';
import { Removal } from './removal.ts';
import { replay } from './replay.ts';
import { sectionsOf } from './sections.ts';

const LOOK = { overseer: 'administrator', isLook: true } as const;

/** What consumers hold of a partition that moves is taken from them, and their answers then do nothing. */
async function seek(actor: Actor, queue: Queue, moves: readonly Move[], { dryRun }: MoveOptions): Promise<Moved[]> {
  const { line } = await queue.openCaughtUp();
  const link = joinedLinkOf(queue);
  if (!link)
    throw new OperationError('invalid', `${queue.description} has joined no topic, so it has no position to move`);
  checkPermission(actor, 'read', 'topic', link.stored.topic);
  const { lanes } = link;
  const planned = await planMoves(actor.server.broker, readingsOf(queue, link), moves);
  if (dryRun) return planned;
  await Promise.all([queue.refresh(), line?.deadLetters.caughtUp()]);
  queue.checkExists();
  const claims = new Claims(actor, queue);
  const laneOf = ({ partition }: Moved): TopicLane => lanes[partition] as TopicLane;
  if (link !== joinedLinkOf(queue) || !planned.every((moved) => claims.canClear(laneOf(moved)))) {
    throw new OperationError(
      'busy',
      `${queue.description} is leaving its topic, or has messages in a transaction or being dead-lettered`,
    );
  }
  const seeks = planned.map((moved) => {
    claims.clear(laneOf(moved));
    return laneOf(moved).seek(moved.to);
  });
  line?.recheck();
  await Promise.all(seeks);
  return planned;
}

/** The `queue` backlog source's work in this broker's virtual hosts, with the rights that the management API asks for. */
export class OwnedQueues {
  readonly #server: Server;
  /** By queue, so that a request which is sent twice replays once. */
  readonly #changes = new KeyedQueue();

  constructor(server: Server) {
    this.#server = server;
  }

  list(caller: Caller, scope: string, mayOmit: boolean): Promise<Listing> {
    return inHost(this.#server, { caller, scope, ...LOOK }, (actor) =>
      listingOf(mayOmit, (onMissing) => summarise(actor, actor.virtualHost.queues(), onMissing)),
    );
  }

  describe(caller: Caller, { scope, name }: BacklogId): Promise<BacklogDetail> {
    return inHost(this.#server, { caller, scope, ...LOOK }, async (actor) => {
      const queue = actor.virtualHost.queue(name);
      // The summary meets the same failure, and shows it as the state.
      await Promise.allSettled([queue.openCaughtUp()]);
      const [summary] = await summarise(actor, [queue]);
      queue.checkExists();
      return detailOf(actor, queue, summary as BacklogSummary);
    });
  }

  peek(caller: Caller, { scope, name }: BacklogId, query: MessageQuery): Promise<MessagePage> {
    return inHost(this.#server, { caller, scope, isLook: true }, async (actor) => {
      checkAll(actor, needsToTake(actor, name));
      const queue = actor.virtualHost.queue(name);
      const sections = sectionsOf(queue, await queue.openCaughtUp());
      // Again, because the queue may have joined a topic meanwhile.
      return peek(sections, new Claims(actor, queue), query).finally(() => {
        queue.checkExists();
        checkAll(actor, needsToTake(actor, name));
      });
    });
  }

  create(caller: Caller, { scope, name }: BacklogId, settings: Settings): Promise<void> {
    return inHost(this.#server, { caller, scope }, async (actor) => {
      const declaration = declarationOf(name, settings);
      const host = actor.virtualHost;
      checkNotReserved('queue', declaration.name);
      checkAll(actor, needsToDeclareQueue(actor, { ...declaration, exclusive: false }));
      const isNew =
        !host.findQueue(declaration.name) &&
        (await host.declareQueue({ ...declaration, author: authorOf(actor) })).isNew;
      if (!isNew) throw new OperationError('exists', `${describe('queue', declaration.name, scope)} exists`);
    });
  }

  configure(caller: Caller, { scope, name }: BacklogId, settings: Settings): Promise<void> {
    return inHost(this.#server, { caller, scope, overseer: 'administrator' }, async (actor) => {
      checkPolicymaker(actor);
      const queue = actor.virtualHost.queue(name);
      await this.#changes.run(queue.definition.id, () => configure(actor, queue, settings));
    });
  }

  seek(caller: Caller, id: BacklogId, moves: readonly Move[], options: MoveOptions): Promise<Moved[]> {
    return this.#take(caller, id, (actor, queue) => seek(actor, queue, moves, options));
  }

  /** As in AMQP, what consumers hold stays. */
  purge(caller: Caller, id: BacklogId, { dryRun }: MoveOptions): Promise<number> {
    return this.#take(caller, id, async (_, queue) => {
      const contents = await queue.openCaughtUp();
      return dryRun ? contents.readyCount : contents.purge();
    });
  }

  skip(caller: Caller, id: BacklogId, messageIds: readonly string[], { dryRun }: MoveOptions): Promise<Outcome> {
    return this.#take(caller, id, (actor, queue) => new Removal(actor, queue, { dryRun }).run(messageIds));
  }

  replay(caller: Caller, id: BacklogId, messageIds: readonly string[], to: string | null): Promise<Outcome> {
    return this.#take(caller, id, async (actor, queue) => {
      // It is the right to put a message in any queue by name.
      checkPermission(actor, 'write', 'exchange', '');
      if (to !== null) actor.virtualHost.queue(to);
      return new Removal(actor, queue, { sendOn: (message) => replay(actor, message, to) }).run(messageIds);
    });
  }

  delete(caller: Caller, { scope, name }: BacklogId): Promise<void> {
    return inHost(this.#server, { caller, scope }, async (actor) => {
      checkPermission(actor, 'configure', 'queue', name);
      const queue = actor.virtualHost.queue(name);
      if (queue.owner) throw queue.locked();
      await deleteQueue(actor.virtualHost, queue, { ifEmpty: false, ifUnused: false }, this.#server.broker.logger);
    });
  }

  /** For whatever takes messages out of a queue. */
  #take<Result>(
    caller: Caller,
    { scope, name }: BacklogId,
    work: (actor: Actor, queue: Queue) => Promise<Result>,
  ): Promise<Result> {
    return inHost(this.#server, { caller, scope }, async (actor) => {
      checkAll(actor, needsToTake(actor, name));
      const queue = actor.virtualHost.queue(name);
      if (queue.owner) throw queue.locked();
      if (queue.type === 'stream') {
        throw new OperationError('invalid', `${queue.description} is a stream, whose messages only retention removes`);
      }
      return this.#changes.run(queue.definition.id, () => work(actor, queue));
    });
  }
}
