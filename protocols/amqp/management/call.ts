import type { Principal } from '../../../broker/access.ts';
import type { BrokerNode } from '../../../broker/ownership.ts';
import type { BrokerView } from '../../handler.ts';
import type { HttpRequest } from '../../http.ts';
import { type Caller, hasRole, type Role } from '../../http-login.ts';
import { parseObject } from '../../json.ts';
import type { Server, Session } from '../connection/session.ts';
import { type Actor, authorOf, checkAll, checkPermission, type Need } from '../requests/permissions.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { Delegation } from './cluster/delegation.ts';
import type { ClusterName } from './cluster-name.ts';
import { missing, notAuthorised, objectNotFound } from './errors.ts';
import { Fields } from './fields.ts';
import { MAX_REQUEST_BYTES } from './limits.ts';
import type { Row } from './listing.ts';
import { checkRole } from './login.ts';
import type { Rates } from './rates.ts';
import type { Route } from './route.ts';
import type { Match } from './router.ts';

/** What all requests share. */
export interface Management {
  readonly server: Server;
  readonly rates: Rates;
  readonly clusterName: ClusterName;
  /** By the liveness clock. */
  readonly startedAtMs: number;
}

/** The virtual hosts for which one broker of a cluster does its part of a request. */
export interface Share {
  readonly names: ReadonlySet<string>;
  /** Those of them that exist. */
  readonly hosts: ReadonlySet<VirtualHost>;
}

/** In RabbitMQ's form, which tools split at the `@`. */
export function nodeNameOf({ id }: BrokerNode): string {
  return `headrace@node-${id}`;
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
  readonly route: Route;
  /** Set in a cluster, where the request arrived, unless it is for one virtual host's owner. */
  readonly delegation: Delegation | undefined;
  /** Set in a cluster, on an owner. */
  readonly share: Share | undefined;
  readonly #match: Match;

  constructor(
    management: Management,
    request: HttpRequest,
    caller: Caller,
    match: Match,
    { delegation, share }: { delegation?: Delegation; share?: Share } = {},
  ) {
    this.management = management;
    this.server = management.server;
    this.broker = management.server.broker;
    this.rates = management.rates;
    this.request = request;
    this.query = request.query;
    this.caller = caller;
    this.route = match.route;
    this.delegation = delegation;
    this.share = share;
    this.#match = match;
  }

  get nodeName(): string {
    return nodeNameOf(this.broker.ownership.self);
  }

  get author(): Principal | undefined {
    return authorOf({ server: this.server, user: this.caller.principal });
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
  async bytes(): Promise<Buffer> {
    const bytes = await this.request.body(this.route.maxBodyBytes ?? MAX_REQUEST_BYTES);
    checkRole(this.caller, this.route.role);
    return bytes;
  }

  async body(): Promise<Fields> {
    return new Fields(parseObject(await this.bytes()));
  }

  /** Those of the route, from every broker that has any. */
  async rows(): Promise<Row[]> {
    return this.delegation?.rows() ?? this.route.rows?.(this) ?? [];
  }

  /** This broker's virtual hosts, or its share of them, whoever asks. */
  allHosts(): VirtualHost[] {
    return this.share ? [...this.share.hosts] : this.server.virtualHosts.list();
  }

  /** The connections to those. */
  allSessions(): Session[] {
    return [...this.server.connections].filter(({ virtualHost }) => this.share?.hosts.has(virtualHost) ?? true);
  }

  /** Whether the user has any permission in the virtual host. */
  isAdmitted(host: VirtualHost): boolean {
    return this.broker.access.admits(this.caller.principal, host.name);
  }

  /** The virtual host that the path names, whoever asks. */
  anyHost(): VirtualHost {
    const name = this.parameter('vhost');
    const host = this.share ? this.allHosts().find((each) => each.name === name) : this.server.virtualHosts.get(name);
    if (host) return host;
    throw ['PUT', 'POST'].includes(this.request.method) ? missing('vhost_not_found') : objectNotFound();
  }

  /** Its name, whichever broker has it. */
  anyHostName(): string {
    const name = this.parameter('vhost');
    if (!this.server.virtualHosts.catalog.has(name)) throw objectNotFound();
    return name;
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
    return this.allHosts().filter((host) => seesAll || this.isAdmitted(host));
  }

  actorIn(virtualHost: VirtualHost): Actor {
    return { server: this.server, user: this.caller.principal, virtualHost };
  }

  authorise(host: VirtualHost, ...need: Need): void {
    checkPermission(this.actorIn(host), ...need);
  }

  authoriseAll(host: VirtualHost, needs: readonly Need[]): void {
    checkAll(this.actorIn(host), needs);
  }
}
