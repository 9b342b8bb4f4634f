import type { Operation } from '../../../broker/users/users.ts';
import type { BrokerView } from '../../handler.ts';
import type { HttpRequest } from '../../http.ts';
import type { Server } from '../connection/session.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { AmqpError } from '../wire/errors.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import type { ClusterName } from './cluster-name.ts';
import { missing, notAuthorised, objectNotFound } from './errors.ts';
import { Fields } from './fields.ts';
import { parseObject } from './json.ts';
import { MAX_REQUEST_BYTES } from './limits.ts';
import { type Caller, hasRole } from './login.ts';
import type { Rates } from './rates.ts';
import type { Role } from './route.ts';

/** What paths and permissions call the exchange whose name is empty. */
export const DEFAULT_EXCHANGE = 'amq.default';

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
  readonly #parameters: ReadonlyMap<string, string>;

  constructor(management: Management, request: HttpRequest, caller: Caller, parameters: ReadonlyMap<string, string>) {
    this.management = management;
    this.server = management.server;
    this.broker = management.server.broker;
    this.rates = management.rates;
    this.request = request;
    this.query = request.query;
    this.caller = caller;
    this.#parameters = parameters;
  }

  /** In RabbitMQ's form, which tools split at the `@`. */
  get nodeName(): string {
    return `headrace@node-${this.broker.ownership.self.id}`;
  }

  hasParameter(name: string): boolean {
    return this.#parameters.has(name);
  }

  parameter(name: string): string {
    const value = this.#parameters.get(name);
    if (value === undefined) throw new Error(`the route has no {${name}}`);
    return value;
  }

  flag(name: string): boolean {
    return this.query.get(name) === 'true';
  }

  async body(maxBytes = MAX_REQUEST_BYTES): Promise<Fields> {
    return new Fields(parseObject(await this.request.body(maxBytes)));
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

  /** An argument that sends messages on to an exchange takes what publishing them there would. */
  authoriseOnward(
    host: VirtualHost,
    kind: 'queue' | 'exchange',
    declared: { name: string; arguments: FieldTable },
    argument: string,
  ): void {
    const exchange = textOf(declared.arguments.get(argument));
    if (exchange === undefined) return;
    this.authorise(host, 'read', kind, declared.name);
    this.authorise(host, 'write', 'exchange', exchange);
  }

  authorise(host: VirtualHost, operation: Operation, kind: 'queue' | 'exchange' | 'topic', given: string): void {
    const name = given === '' && kind === 'exchange' ? DEFAULT_EXCHANGE : given;
    const { principal } = this.caller;
    if (this.broker.access.allows(principal, host.name, operation, name)) return;
    const resource = `${kind} '${name}' in vhost '${host.name}'`;
    throw new AmqpError('ACCESS_REFUSED', `${operation} access to ${resource} refused for user '${principal.name}'`);
  }
}
