import type { BrokerView } from '../../handler.ts';
import type { HttpRequest } from '../../http.ts';
import type { Server } from '../connection/session.ts';
import { type Actor, checkPermission, type Need } from '../requests/permissions.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { ClusterName } from './cluster-name.ts';
import { missing, notAuthorised, objectNotFound } from './errors.ts';
import { Fields } from './fields.ts';
import { parseObject } from './json.ts';
import { MAX_REQUEST_BYTES } from './limits.ts';
import { type Caller, checkRole, hasRole } from './login.ts';
import type { Rates } from './rates.ts';
import type { Role } from './route.ts';
import type { Match } from './router.ts';

/** What all requests share. */
export interface Management {
  readonly server: Server;
  readonly rates: Rates;
  readonly clusterName: ClusterName;
  /** By the liveness clock. */
  readonly startedAtMs: number;
}

/** One request of a user who has logged in, with what that user may see. */
export class Call {
  readonly management: Management;
  readonly server: Server;
  readonly broker: BrokerView;
  readonly rates: Rates;
  readonly request: HttpRequest;
  readonly query: URLSearchParams;
  readonly caller: Caller;
  readonly #match: Match;

  constructor(management: Management, request: HttpRequest, caller: Caller, match: Match) {
    this.management = management;
    this.server = management.server;
    this.broker = management.server.broker;
    this.rates = management.rates;
    this.request = request;
    this.query = request.query;
    this.caller = caller;
    this.#match = match;
  }

  /** In RabbitMQ's form, which tools split at the `@`. */
  get nodeName(): string {
    return `headrace@node-${this.broker.ownership.self.id}`;
  }

  hasParameter(name: string): boolean {
    return this.#match.parameters.has(name);
  }

  parameter(name: string): string {
    const value = this.#match.parameters.get(name);
    if (value === undefined) throw new Error(`the route has no {${name}}`);
    return value;
  }

  flag(name: string): boolean {
    return this.query.get(name) === 'true';
  }

  /** A client can take its time over a body, and the user may have been deleted or demoted by the end of it. */
  async bytes(maxBytes: number): Promise<Buffer> {
    const bytes = await this.request.body(maxBytes);
    checkRole(this.caller, this.#match.route.role);
    return bytes;
  }

  async body(maxBytes = MAX_REQUEST_BYTES): Promise<Fields> {
    return new Fields(parseObject(await this.bytes(maxBytes)));
  }

  /** Whether the user has any permission in the virtual host. */
  isAdmitted(host: VirtualHost): boolean {
    return this.broker.access.admits(this.caller.principal, host.name);
  }

  /** The virtual host that the path names, whoever asks. */
  anyHost(): VirtualHost {
    const host = this.server.virtualHosts.get(this.parameter('vhost'));
    if (host) return host;
    throw ['PUT', 'POST'].includes(this.request.method) ? missing('vhost_not_found') : objectNotFound();
  }

  /** The virtual host that the path names. An administrator may look into any. */
  host(): VirtualHost {
    const host = this.anyHost();
    const isLooking = ['GET', 'HEAD'].includes(this.request.method) && hasRole(this.caller, 'administrator');
    if (!isLooking && !this.isAdmitted(host)) throw notAuthorised('User not authorised to access virtual host');
    return host;
  }

  /** As `host`, but an administrator needs no permission in it. */
  hostToAdminister(): VirtualHost {
    return hasRole(this.caller, 'administrator') ? this.anyHost() : this.host();
  }

  /** The virtual host that the path names, or else those that the user may use, which for `overseer` is all. */
  hosts(overseer: Role = 'administrator'): VirtualHost[] {
    if (this.hasParameter('vhost')) return [this.host()];
    const seesAll = hasRole(this.caller, overseer);
    return this.server.virtualHosts.list().filter((host) => seesAll || this.isAdmitted(host));
  }

  actorIn(virtualHost: VirtualHost): Actor {
    return { server: this.server, user: this.caller.principal, virtualHost };
  }

  authorise(host: VirtualHost, ...need: Need): void {
    checkPermission(this.actorIn(host), ...need);
  }

  authoriseAll(host: VirtualHost, needs: readonly Need[]): void {
    for (const need of needs) this.authorise(host, ...need);
  }
}
