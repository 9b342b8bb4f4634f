import { mapByWeight, mapInTurns } from '../../../broker/in-turns.ts';
import type {
  BacklogDetail,
  BacklogFilter,
  BacklogId,
  BacklogSource,
  BacklogSummary,
  Caller,
  Move,
  Moved,
  MoveOptions,
  Outcome,
} from '../../../broker/operations/backlog-source.ts';
import { parseTopicMessageId } from '../../../broker/operations/message-query.ts';
import type { MessagePage, MessageQuery } from '../../../broker/operations/messages.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { Remote } from '../../../broker/operations/remote.ts';
import { targetsOf } from '../../../broker/operations/topics/moves.ts';
import { partitionsOf } from '../../../broker/operations/topics/places.ts';
import type { TopicOperations } from '../../../broker/operations/topics/topic-operations.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { MAX_NAME_BYTES } from '../limits.ts';
import { bundleOf } from '../topics/owners.ts';
import { hasConsumers, noSuchSubscription, type OwnedSubscriptions, type ShareId } from './owned-subscriptions.ts';
import { consumersOf, type Share, type Shares, shareOf, summarize } from './summaries.ts';

/** Durable subscriptions as operators see them. Seeing one takes `describe` on its topic, and all else `read`, as for a client. */
export class SubscriptionSource implements BacklogSource {
  readonly kind = 'subscription';
  readonly isPerTopic = true;
  readonly #broker: BrokerView;
  readonly #topics: TopicOperations;
  readonly #owners: Remote<OwnedSubscriptions>;

  constructor(broker: BrokerView, topics: TopicOperations, owners: Remote<OwnedSubscriptions>) {
    this.#broker = broker;
    this.#topics = topics;
    this.#owners = owners;
  }

  /** With `localOnly`, a subscription is listed by each broker that has some of its partitions, with those alone. */
  async list(caller: Caller, { scope, localOnly, onMissing }: BacklogFilter): Promise<BacklogSummary[]> {
    const { access, ownership, topics } = this.#broker;
    const states = localOnly
      ? await this.#owners.onBroker(ownership.self, 'all')
      : (await this.#owners.onReachable(onMissing, 'all')).flat();
    const subscriptions = new Map<string, [Share, ...Share[]]>();
    states.sort((one, other) => one.partition - other.partition);
    await mapByWeight(states, (state) => {
      const topic = topics.getById(state.topicId);
      if (!topic || topic.namespace !== (scope ?? topic.namespace)) return;
      const { namespace, name } = topic;
      if (caller !== 'broker' && !access.may(caller, 'describe', { type: 'topic', namespace, name })) return;
      const key = `${topic.id}/${state.name}`;
      const share = shareOf(state, topic);
      if (!subscriptions.get(key)?.push(share)) subscriptions.set(key, [share]);
    });
    return summarize([...subscriptions.values()], this.#topics, onMissing);
  }

  async describe(caller: Caller, id: BacklogId): Promise<BacklogDetail> {
    const shares = await this.#get(caller, 'describe', id);
    const [summary] = await summarize([shares], this.#topics);
    return {
      ...(summary as BacklogSummary),
      members: consumersOf(shares),
      attributes: { type: shares.find(({ type }) => type !== null)?.type ?? null },
      ownMessages: 0,
      actions: ['seek', 'purge', 'skip', 'delete'],
    };
  }

  async peek(caller: Caller, id: BacklogId, query: MessageQuery): Promise<MessagePage> {
    const shares = await this.#get(caller, 'read', id);
    const page = await this.#topics.browse(shares, query);
    const held = new Map<number | undefined, Set<number>>();
    await mapInTurns(shares, async (share) => {
      const offsets = page.messages
        .filter(({ partition }) => partition === share.partition)
        .map(({ offset }) => offset);
      if (offsets.length === 0 || share.consumers.length === 0) return;
      held.set(
        share.partition,
        new Set(await this.#owners.onOwner(this.#bundleOf(share), 'heldAmong', idOf(share), offsets)),
      );
    });
    const messages = page.messages.map((each) => ({
      ...each,
      isHeld: held.get(each.partition)?.has(each.offset) ?? false,
    }));
    return { ...page, messages };
  }

  /** The one setting is `start`, which is `earliest` or by default `latest`. */
  async create(caller: Caller, id: BacklogId, settings: Readonly<Record<string, unknown>>): Promise<void> {
    const { start = 'latest', ...unknown } = settings;
    const topic = this.#topicOf(caller, 'read', id);
    if ((start !== 'earliest' && start !== 'latest') || Object.keys(unknown).length > 0) {
      throw new OperationError(
        'invalid',
        'the one setting of a subscription is "start", which is "earliest" or "latest"',
      );
    }
    if (id.name === '' || Buffer.byteLength(id.name) > MAX_NAME_BYTES) {
      throw new OperationError('invalid', `a subscription's name has from 1 to ${MAX_NAME_BYTES} bytes`);
    }
    // One that lacks some partitions gains them, so a creation that was cut short can be repeated.
    if ((await this.#sharesOf(topic, id.name)).length === topic.partitionCount) {
      throw new OperationError('exists', `the topic has a subscription ${JSON.stringify(id.name)} already`);
    }
    // Partition 0 comes last, since `latest` means `earliest` in a partition that is taken to have been added after it.
    const [first = 0, ...others] = partitionsOf(topic);
    for (const partitions of [others, [first]]) {
      await mapInTurns(partitions, (partition) =>
        this.#owners.onOwner(
          this.#bundleOf({ topic, partition }),
          'create',
          { topicId: topic.id, partition, name: id.name },
          start,
        ),
      );
    }
  }

  async seek(caller: Caller, id: BacklogId, moves: readonly Move[], { dryRun }: MoveOptions): Promise<Moved[]> {
    const targets = [...targetsOf(moves, await this.#get(caller, 'read', id))];
    const planned = await mapInTurns(targets, async ([share, target]) => ({
      share,
      moved: await this.#topics.plan(share, target),
    }));
    if (!dryRun) {
      await mapInTurns(planned, ({ share, moved }) =>
        this.#owners.onOwner(this.#bundleOf(share), 'seek', idOf(share), moved.to),
      );
    }
    return planned.map(({ moved }) => moved);
  }

  async purge(caller: Caller, id: BacklogId, options: MoveOptions): Promise<number> {
    const moves = await this.seek(caller, id, [{ to: 'latest' }], options);
    return moves.reduce((sum, { skipped }) => sum + skipped, 0);
  }

  async skip(caller: Caller, id: BacklogId, messageIds: readonly string[], { dryRun }: MoveOptions): Promise<Outcome> {
    const shares = await this.#get(caller, 'read', id);
    const chosen = new Map<Share, number[]>();
    const done: string[] = [];
    const failed: { id: string; reason: string }[] = [];
    for (const messageId of new Set(messageIds)) {
      const at = parseTopicMessageId(messageId);
      const share = shares.find(({ topic, partition }) => topic.name === at?.topic && partition === at.partition);
      if (at && share && (await this.#waits(share, at.offset))) {
        chosen.set(share, [...(chosen.get(share) ?? []), at.offset]);
        done.push(messageId);
      } else failed.push({ id: messageId, reason: 'no such message waits in the subscription' });
    }
    if (!dryRun) {
      await mapInTurns([...chosen], ([share, offsets]) =>
        this.#owners.onOwner(this.#bundleOf(share), 'acknowledge', idOf(share), offsets),
      );
    }
    return { done, failed };
  }

  async delete(caller: Caller, id: BacklogId): Promise<void> {
    const shares = await this.#get(caller, 'read', id);
    if (shares.some(({ consumers }) => consumers.length > 0)) throw hasConsumers(id.name);
    await mapInTurns(shares, (share) => this.#owners.onOwner(this.#bundleOf(share), 'delete', idOf(share)));
  }

  async #waits({ topic, partition, offset: floor, acknowledged }: Share, offset: number): Promise<boolean> {
    return offset >= floor && (await this.#topics.count(topic, partition, offset, offset + 1, acknowledged)) > 0;
  }

  #bundleOf(place: { topic: Topic; partition: number }): number {
    return bundleOf(this.#broker.ownership, place);
  }

  #topicOf(caller: Caller, operation: 'describe' | 'read', { scope, topic }: BacklogId): Topic {
    if (topic === undefined) throw new OperationError('invalid', 'a subscription is named together with its topic');
    return this.#topics.find(caller, operation, scope, topic);
  }

  async #sharesOf(topic: Topic, name: string): Promise<Share[]> {
    const states = await mapInTurns(partitionsOf(topic), (partition) =>
      this.#owners.onOwner(this.#bundleOf({ topic, partition }), 'find', { topicId: topic.id, partition, name }),
    );
    return states.flatMap((state) => (state ? shareOf(state, topic) : []));
  }

  async #get(caller: Caller, operation: 'describe' | 'read', id: BacklogId): Promise<Shares> {
    const [first, ...others] = await this.#sharesOf(this.#topicOf(caller, operation, id), id.name);
    if (!first) throw noSuchSubscription(id.name);
    return [first, ...others];
  }
}

function idOf({ topicId, partition, name }: Share): ShareId {
  return { topicId, partition, name };
}
