import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { BrokerView } from '../../handler.ts';
import type { Interceptor, Subject, TestControls } from '../../interceptor.ts';
import { ErrorCode } from '../error-codes.ts';
import { ClassicGroup } from '../groups/classic/classic-group.ts';
import { rebalance } from '../groups/classic/rebalance.ts';
import { Epoch } from '../groups/consumer/types.ts';
import type { Coordinator } from '../groups/coordinator.ts';
import type { GroupEntry } from '../groups/group-entry.ts';
import { assignedPartitions, expel, partitionIdsOf } from '../groups/membership.ts';
import { ConsumerGroupHeartbeat } from '../groups/requests/consumer-group-heartbeat.ts';
import { Heartbeat } from '../groups/requests/heartbeat.ts';
import { JoinGroup } from '../groups/requests/join-group.ts';
import { SyncGroup } from '../groups/requests/sync-group.ts';
import type { Shard } from '../groups/shard.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../request-handler.ts';
import { Fetch } from '../requests/fetch-api.ts';
import type { TransactionCoordinator } from '../transactions/coordinator.ts';
import type { Api, RequestOf, ResponseOf } from '../wire/schema.ts';
import { play, whyUnplayable } from './faults.ts';
import { FetchWatch } from './fetch-watch.ts';
import { MemberConnections } from './member-connections.ts';
import { groupOf, subjectsOf, topicsOf } from './subjects.ts';

/**
 * The longest that a Fetch is parked, and that a member of the consumer protocol goes between heartbeats. kafkajs waits for
 * its Fetch before it disconnects or rejoins. At ten requests a second, an idle consumer still costs next to nothing.
 */
const MAX_TEST_WAIT_MS = 100;

type Around<A extends Api> = (
  request: RequestOf<A>,
  context: RequestContext,
  serve: (request: RequestOf<A>) => Promise<ResponseOf<A>>,
) => Promise<ResponseOf<A>>;

/** All that the Kafka handler does differently under the test profile. It stands between connections and handlers. */
export class TestProfile implements TestControls {
  readonly #apis = new Map<string, Api>();
  readonly #broker: BrokerView;
  readonly #interceptor: Interceptor;
  readonly #groups: Coordinator;
  readonly #transactions: TransactionCoordinator;
  readonly #members: MemberConnections;
  readonly #fetches: FetchWatch;
  readonly #arounds = new Map<Api, Around<Api>>();

  constructor(broker: BrokerView, interceptor: Interceptor, groups: Coordinator, transactions: TransactionCoordinator) {
    this.#broker = broker;
    this.#interceptor = interceptor;
    this.#groups = groups;
    this.#transactions = transactions;
    this.#members = new MemberConnections(groups);
    this.#fetches = new FetchWatch(broker, groups);
    this.#followConsumers();
  }

  readonly wrap = (handler: RequestHandler): RequestHandler => {
    const { api } = handler;
    this.#apis.set(api.name, api);
    const around = this.#arounds.get(api);
    const inner = around ? withAround(handler, around) : handler;
    return {
      ...handler,
      handle: (request, context) => {
        const group = groupOf(api, request, this.#broker);
        const topics = topicsOf(api, request, this.#broker);
        const subject = { protocol: 'kafka', type: api.name, topics, queues: [] };
        const fault = this.#interceptor(group === undefined ? subject : { ...subject, group });
        this.#members.noteRequest(context.connection, fault !== undefined);
        return fault ? play(fault, inner, request, context) : inner.handle(request, context);
      },
    };
  };

  get requestTypes(): string[] {
    return [...this.#apis.keys()];
  }

  subjectsOf(type: string): Subject[] {
    const api = this.#apis.get(type);
    return api ? subjectsOf(api) : [];
  }

  refusalOf(...[type, fault]: Parameters<TestControls['refusalOf']>): string | undefined {
    return this.#apis.has(type) ? whyUnplayable(fault) : `Kafka has no request ${JSON.stringify(type)}`;
  }

  /** Connections stay open, so a test's producer can outlive it. A consumer that is still running joins afresh. */
  async reset(): Promise<void> {
    // Transactions end first, since they may hold offsets for groups.
    const transactions = await this.#transactions.shards();
    const cleared = await Promise.all(transactions.map((shard) => !(shard instanceof Refusal) && shard.clear()));
    const shards = await this.#groups.ownShards();
    const deleted = await Promise.all(
      (shards ?? []).flatMap((shard) => shard.entries().map((entry) => discard(shard, entry))),
    );
    this.#fetches.forgetFetches();
    if (!shards || cleared.includes(false) || deleted.includes(false)) {
      throw new OperationError('unavailable', "Kafka's groups and transactions could not all be removed");
    }
  }

  /** The consumer protocol has no way to ask for a rejoin, so its members are put out, and come back by themselves. */
  async rebalance(groupId: string): Promise<void> {
    const reason = 'a test asked for a rebalance';
    const refuse = (): never => {
      throw new OperationError('unavailable', `this broker does not coordinate the group ${groupId}`);
    };
    await this.#groups.withShard(groupId, refuse, async (shard) => {
      const group = shard.get(groupId)?.group;
      if (!group || group.listing.groupState === 'Empty') {
        throw new OperationError('not_found', `the group ${groupId} has no members`);
      }
      if (group instanceof ClassicGroup) rebalance(group, reason);
      else await expel(group, reason);
    });
  }

  notFetching(groupId: string): Promise<string[]> {
    return this.#fetches.notFetching(groupId);
  }

  #around<A extends Api>(api: A, around: Around<A>): void {
    this.#arounds.set(api, around as unknown as Around<Api>);
  }

  #followConsumers(): void {
    const [members, fetches] = [this.#members, this.#fetches];
    const { topics, ownership } = this.#broker;
    this.#around(Fetch, async (request, context, serve) => {
      if (!context.injected && !ownership.isCluster) await fetches.noteFetch(request, context);
      return serve({ ...request, maxWaitMs: Math.min(request.maxWaitMs, MAX_TEST_WAIT_MS) });
    });
    this.#around(JoinGroup, async (request, { connection }, serve) => {
      const response = await serve(request);
      const { errorCode, memberId } = response;
      // A JoinGroup that is parked when its connection closes ends with NOT_COORDINATOR.
      const isMember = [ErrorCode.None, ErrorCode.MemberIdRequired, ErrorCode.NotCoordinator].some(
        (code) => code === errorCode,
      );
      if (isMember && memberId !== '') members.noteMember(connection, request.groupId, memberId);
      if (errorCode === ErrorCode.None) await fetches.noteAssignment(request.groupId, memberId, []);
      return response;
    });
    this.#around(SyncGroup, async (request, { connection }, serve) => {
      const response = await serve(request);
      if (response.errorCode !== ErrorCode.None) return response;
      members.noteMember(connection, request.groupId, request.memberId);
      await fetches.noteAssignment(request.groupId, request.memberId, assignedPartitions(response.assignment, topics));
      return response;
    });
    this.#around(Heartbeat, async (request, { connection }, serve) => {
      const response = await serve(request);
      if (response.errorCode === ErrorCode.None) members.noteMember(connection, request.groupId, request.memberId);
      return response;
    });
    this.#around(ConsumerGroupHeartbeat, async (request, { connection, injected }, serve) => {
      const { groupId, memberEpoch } = request;
      if (memberEpoch === Epoch.Join && !injected) await fetches.noteAssignment(groupId, request.memberId, []);
      const response = await serve(request);
      const { memberId, assignment, heartbeatIntervalMs } = response;
      if (!memberId) return response;
      members.noteMember(connection, groupId, memberId);
      if (assignment) await fetches.noteAssignment(groupId, memberId, partitionIdsOf(assignment.topicPartitions));
      return { ...response, heartbeatIntervalMs: Math.min(heartbeatIntervalMs, MAX_TEST_WAIT_MS) };
    });
  }
}

function withAround(handler: RequestHandler, around: Around<Api>): RequestHandler {
  const handle = (request: RequestOf<Api>, context: RequestContext): Promise<ResponseOf<Api>> =>
    around(request, context, async (changed) => (await handler.handle(changed, context)) as ResponseOf<Api>);
  return defineHandler(handler.api, handle, handler);
}

/** Resolves to whether all that the group had is gone. A member that joins meanwhile counts as coming after. */
async function discard(shard: Shard, entry: GroupEntry): Promise<boolean> {
  await entry.writing;
  const expelling = expel(entry.group, 'a test reset the broker');
  const outcome = await shard.delete(entry.id);
  await expelling;
  return outcome === ErrorCode.None || outcome === ErrorCode.GroupIdNotFound;
}
