import { StorageError } from '../../../../storage/errors.ts';
import type { HttpRequest } from '../../../http.ts';
import { callerNamed } from '../../../http-login.ts';
import { Call, type Management, type Share } from '../call.ts';
import { asHttpError, unavailable } from '../errors.ts';
import { checkRole, loginRefused } from '../login.ts';
import { findRoute } from '../router.ts';
import { ROUTES } from '../routes.ts';
import { asUnavailable, outcomeOf, pack, piecesOf } from './crossing.ts';
import type { Answer, Errand, Outcome, RowNames } from './methods.ts';
import { Shelf } from './shelf.ts';

/** Runs a step of an errand, and fails it if a virtual host has left meanwhile. */
type Guard = <T>(step: () => T | Promise<T>) => Promise<T>;

/** Carries out, for this broker's virtual hosts, the requests that any broker has taken. */
export class Deputy {
  readonly shelf: Shelf;
  readonly #management: Management;

  constructor(management: Management) {
    this.#management = management;
    this.shelf = new Shelf(management.server.broker.livenessClock);
  }

  /** Fails with `NOT_OWNER` only if the errand can be given to the next owner. */
  run(errand: Errand): Promise<Outcome<unknown>> {
    return outcomeOf(async () => {
      const { broker, virtualHosts, history } = this.#management.server;
      const opened = await Promise.all(errand.hosts.map((name) => virtualHosts.opened(name)));
      const share: Share = { names: new Set(errand.hosts), hosts: new Set(opened.flatMap((host) => host ?? [])) };
      const match = findRoute(ROUTES, errand.method, errand.path);
      // This broker's own rule on `guest` holds too.
      if (!broker.access.admit(errand, errand.principal.name)) throw loginRefused();
      const caller = callerNamed(broker, errand.principal);
      checkRole(caller, match.route.role);
      this.shelf.checkRoom();
      history.wake();
      const call = new Call(this.#management, this.#requestOf(errand), caller, match, { share });
      const guard = this.#guardOf(share, errand.task === 'answer' && match.route.method !== 'GET');
      if (errand.task === 'answer') return this.#answer(call, guard);
      if (errand.task === 'rows') return this.#rows(call, guard);
      return pack(await guard(() => match.route.part?.(call)));
    });
  }

  async #answer(call: Call, guard: Guard): Promise<Answer> {
    const { status, headers, body } = await guard(() => call.route.handle(call));
    const next = piecesOf(body);
    const first = await guard(next);
    return { status, headers, first, heldId: first.isLast ? undefined : this.shelf.hold(() => guard(next)) };
  }

  async #rows(call: Call, guard: Guard): Promise<RowNames> {
    const rows = await guard(() => call.rows());
    const describe = async (indexes: readonly number[]): Promise<Buffer> =>
      pack(await guard(() => Promise.all(indexes.map((index) => rows[index]?.describe()))));
    const heldId = rows.length > 0 ? this.shelf.hold(describe) : undefined;
    return { names: rows.map(({ vhost, name }) => [vhost, name]), heldId };
  }

  /** A host that is leaving has closed its queues, so its counts and its refusals mean nothing. A change that was made stands. */
  #guardOf({ hosts }: Share, isChange: boolean): Guard {
    const { catalog } = this.#management.server.virtualHosts;
    const checkStayed = (): void => {
      for (const { name, isClosing } of hosts) {
        if (!isClosing || !catalog.has(name)) continue;
        const reason = `vhost '${name}' is moving to another broker`;
        throw isChange
          ? unavailable(`${reason}; the change may have been made`)
          : new StorageError('NOT_OWNER', reason);
      }
    };
    return async (step) => {
      const [outcome] = await Promise.allSettled([(async () => step())()]);
      if (!isChange || outcome.status === 'rejected') checkStayed();
      if (outcome.status === 'fulfilled') return outcome.value;
      throw asUnavailable(asHttpError(outcome.reason));
    };
  }

  #requestOf({ method, path, query, headers, body, principal }: Errand): HttpRequest {
    return {
      method,
      path,
      query: new URLSearchParams(query),
      header: (name) => headers[name],
      isLoopback: false,
      logger: this.#management.server.broker.logger.child({ path, user: principal.name }),
      body: async () => body ?? Buffer.alloc(0),
    };
  }
}
