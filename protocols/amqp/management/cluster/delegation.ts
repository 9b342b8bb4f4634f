import type { Principal } from '../../../../broker/access.ts';
import { type BrokerNode, NO_BROKER } from '../../../../broker/ownership.ts';
import { pause } from '../../../../storage/deadline.ts';
import { isStorageError, StorageError } from '../../../../storage/errors.ts';
import type { HttpRequest, HttpResponse } from '../../../http.ts';
import { originOf } from '../../../http-login.ts';
import type { JsonObject } from '../../../json.ts';
import type { Server } from '../../connection/session.ts';
import { unavailable } from '../errors.ts';
import { ERRAND_TIMEOUT_MS, OWNER_WAIT_MS } from '../limits.ts';
import type { Row } from '../listing.ts';
import { textOfPieces, unpack, valueIn } from './crossing.ts';
import { type Answer, DROP, ERRAND, type Errand, FETCH, type Piece, type RowNames } from './methods.ts';

const RETRY_MS = 50;
/** All that a route reads. The credentials stay where they were checked. */
const PASSED_HEADERS = ['content-type', 'x-reason'];

interface Reply<T> {
  readonly owner: BrokerNode;
  readonly value: T;
}

type Asked = Pick<Errand, 'task'> & Partial<Pick<Errand, 'body' | 'headers'>>;

/** One request's dealings with the owners of virtual hosts. Each host is answered for exactly once, or the request fails. */
export class Delegation {
  readonly #server: Server;
  readonly #errand: Omit<Errand, 'task' | 'hosts'>;
  readonly #held: { readonly owner: BrokerNode; readonly heldId: number }[] = [];

  constructor(server: Server, request: HttpRequest, path: string, principal: Principal) {
    const headers = Object.fromEntries(PASSED_HEADERS.map((name) => [name, request.header(name)]));
    this.#server = server;
    this.#errand = {
      principal,
      isLoopback: originOf(request).isLoopback,
      method: request.method,
      path,
      query: request.query.toString(),
      headers,
      body: undefined,
    };
  }

  /** Has the host's owner answer the whole request. */
  async answer(host: string, body: Buffer | undefined): Promise<HttpResponse> {
    const [{ owner, value }] = (await this.#ask<Answer>({ task: 'answer', body }, [host])) as [Reply<Answer>];
    const { status, headers, first, heldId } = value;
    const rest = heldId === undefined ? undefined : () => this.#fetch<Piece>(owner, heldId);
    return { status, headers, body: rest ? textOfPieces(first, rest) : first.bytes };
  }

  /** The route's rows in every virtual host. Each is described by its owner, when it is asked for. */
  async rows(): Promise<Row[]> {
    const replies = await this.#ask<RowNames>({ task: 'rows' }, this.#allHosts());
    return replies.flatMap(({ owner, value: { names, heldId } }) => {
      if (heldId === undefined) return [];
      const describe = this.#describer(owner, heldId);
      return names.map(([vhost, name], index) => ({ vhost, name, describe: () => describe(index) }));
    });
  }

  /** The route's part, from each owner of these hosts. */
  async parts<T>(hosts = this.#allHosts(), own: Omit<Asked, 'task'> = {}): Promise<T[]> {
    return (await this.#ask<Buffer>({ task: 'part', ...own }, hosts)).map(({ value }) => unpack<T>(value));
  }

  /** Once the response has been sent, or will not be. */
  end(): void {
    for (const { owner, heldId } of this.#held.splice(0)) {
      // If this is lost, what is held expires.
      this.#server.broker.peers.call(owner, DROP, { heldId }).catch(() => undefined);
    }
  }

  #allHosts(): string[] {
    return this.#server.virtualHosts.catalog.list().map(({ name }) => name);
  }

  async #ask<T>(asked: Asked, hosts: readonly string[]): Promise<Reply<T>[]> {
    const { livenessClock: clock } = this.#server.broker;
    const replies: Reply<T>[] = [];
    let deadlineMs: number | undefined;
    for (let waiting = hosts; waiting.length > 0; ) {
      const groups = this.#byOwner(waiting);
      const outcomes = await Promise.allSettled(groups.map((group) => this.#send<T>(group.owner, asked, group.hosts)));
      const failures = groups.flatMap((group, index) => {
        const outcome = outcomes[index] as PromiseSettledResult<T>;
        if (outcome.status === 'rejected') return { ...group, error: outcome.reason as Error };
        replies.push({ owner: group.owner, value: outcome.value });
        return [];
      });
      deadlineMs ??= clock.nowMs() + OWNER_WAIT_MS;
      for (const { error, hosts } of failures) checkMayRetry(error, hosts, clock.nowMs() < deadlineMs);
      waiting = failures.flatMap((failure) => failure.hosts);
      if (waiting.length > 0) await pause(clock, RETRY_MS);
    }
    return replies;
  }

  #byOwner(hosts: readonly string[]): { owner: BrokerNode; hosts: string[] }[] {
    const { broker, virtualHosts } = this.#server;
    const groups = new Map<number, { owner: BrokerNode; hosts: string[] }>();
    for (const name of hosts) {
      const owner = broker.ownership.ownerOf(virtualHosts.bundleOf(name));
      const group = groups.get(owner.id) ?? { owner, hosts: [] };
      groups.set(owner.id, group);
      group.hosts.push(name);
    }
    return [...groups.values()];
  }

  async #send<T>(owner: BrokerNode, asked: Asked, hosts: readonly string[]): Promise<T> {
    if (owner === NO_BROKER) throw new StorageError('NOT_OWNER', 'it is between two brokers');
    const errand = { ...this.#errand, ...asked, hosts };
    const method = { ...ERRAND, isRepeatable: asked.task !== 'answer' || ['GET', 'HEAD'].includes(errand.method) };
    const outcome = await this.#server.broker.peers.call(owner, method, errand, { timeoutMs: ERRAND_TIMEOUT_MS });
    const value = valueIn<T & { heldId?: number }>(outcome);
    if (value.heldId !== undefined) this.#held.push({ owner, heldId: value.heldId });
    return value;
  }

  async #fetch<T>(owner: BrokerNode, heldId: number, indexes?: readonly number[]): Promise<T> {
    const { peers } = this.#server.broker;
    return valueIn(await peers.call(owner, FETCH, { heldId, indexes }, { timeoutMs: ERRAND_TIMEOUT_MS }));
  }

  /** The rows that are asked for together cross together. */
  #describer(owner: BrokerNode, heldId: number): (index: number) => Promise<JsonObject | undefined> {
    let batch: { indexes: number[]; items: Promise<(JsonObject | null)[]> } | undefined;
    const fetchSoon = async (indexes: number[]): Promise<(JsonObject | null)[]> => {
      await Promise.resolve();
      batch = undefined;
      return unpack(await this.#fetch<Buffer>(owner, heldId, indexes));
    };
    return async (index) => {
      if (!batch) {
        const indexes: number[] = [];
        batch = { indexes, items: fetchSoon(indexes) };
      }
      const position = batch.indexes.push(index) - 1;
      return (await batch.items)[position] ?? undefined;
    };
  }
}

function checkMayRetry(error: Error, hosts: readonly string[], hasTime: boolean): void {
  const others = hosts.length > 1 ? ` and ${hosts.length - 1} more` : '';
  const subject = `the broker that serves vhost '${hosts[0]}'${others}`;
  if (isStorageError(error, 'WRITE_FAILED')) {
    throw unavailable(`${subject} did not answer, and may have made the change: ${error.message}`);
  }
  if (!isStorageError(error, 'NOT_OWNER') && !isStorageError(error, 'UNAVAILABLE')) throw error;
  if (!hasTime) throw unavailable(`${subject} cannot be reached: ${(error as Error).message}`);
}
