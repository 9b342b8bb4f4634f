import { ANONYMOUS, type Principal } from '../../../broker/access.ts';
import type { Caller } from '../../../broker/operations/backlog-source.ts';
import {
  asOperationError,
  OperationError,
  type OperationErrorCode,
} from '../../../broker/operations/operation-error.ts';
import { HttpError } from '../../http.ts';
import { callerNamed, hasRole, type Role } from '../../http-login.ts';
import type { Server } from '../connection/session.ts';
import { asHttpError } from '../management/errors.ts';
import type { Actor } from '../requests/permissions.ts';
import { notServedHere } from '../topology/tenure-view.ts';
import { AmqpError } from '../wire/errors.ts';

const CODES_BY_STATUS: Readonly<Record<number, OperationErrorCode>> = {
  401: 'forbidden',
  404: 'not_found',
  503: 'unavailable',
};

export interface Visit {
  readonly caller: Caller;
  readonly scope: string;
  /** The role that needs no permission in the virtual host, if any. */
  readonly overseer?: Role;
  /** It changes nothing, so it can be repeated at the host's next owner. */
  readonly isLook?: boolean;
}

/** An anonymous client has every right, as the broker does. */
const userOf = (caller: Caller): Principal => (caller === 'broker' ? ANONYMOUS : caller);

function holdsRole({ broker }: Server, user: Principal, role: Role): boolean {
  return broker.access.isUnrestricted(user) || hasRole(callerNamed(broker, user), role);
}

export function mayEnter(server: Server, caller: Caller, scope: string, overseer: Role | undefined): boolean {
  const user = userOf(caller);
  return server.broker.access.admits(user, scope) || (overseer !== undefined && holdsRole(server, user, overseer));
}

export function checkPolicymaker({ server, user }: Actor): void {
  if (!holdsRole(server, user, 'policymaker'))
    throw new OperationError('forbidden', `user '${user.name}' lacks the policymaker tag`);
}

/** The code that is shared with the management API refuses in AMQP's terms or in HTTP's. */
export function asRefusal(error: unknown): unknown {
  const refusal = asHttpError(error);
  if (!(refusal instanceof HttpError)) return asOperationError(refusal);
  const replyName = error instanceof AmqpError ? error.replyName : undefined;
  if (replyName === 'RESOURCE_LOCKED') return new OperationError('busy', refusal.message);
  if (replyName === 'RESOURCE_ERROR') return new OperationError('unavailable', refusal.message);
  return new OperationError(
    CODES_BY_STATUS[refusal.status] ?? 'invalid',
    refusal.message.replace(/\s*\n\s*(?=.)/g, ': ').trim(),
  );
}

/** Does `work` in a virtual host of this broker. It fails with `NOT_OWNER` only if the next owner may be asked. */
export async function inHost<Result>(
  server: Server,
  visit: Visit,
  work: (actor: Actor) => Promise<Result>,
): Promise<Result> {
  const { caller, scope, overseer, isLook } = visit;
  const { virtualHosts } = server;
  const user = userOf(caller);
  const missing = (): OperationError => new OperationError('not_found', `no vhost '${scope}'`);
  // First, so that a refusal does not tell whether the host exists.
  if (!mayEnter(server, caller, scope, overseer ?? (virtualHosts.catalog.has(scope) ? undefined : 'administrator'))) {
    throw new OperationError('forbidden', `access to vhost '${scope}' refused for user '${user.name}'`);
  }
  const virtualHost = await virtualHosts.opened(scope);
  if (!virtualHost) throw missing();
  const [outcome] = await Promise.allSettled([work({ server, user, virtualHost })]);
  // A host that is leaving has closed its queues, so its counts and its refusals mean nothing.
  if (virtualHost.isClosing && (isLook || outcome.status === 'rejected')) {
    if (!virtualHosts.catalog.has(scope)) throw missing();
    if (isLook) throw notServedHere(virtualHost.bundle);
    throw new OperationError('unavailable', `vhost '${scope}' is leaving this broker; the change may have been made`);
  }
  if (outcome.status === 'rejected') throw asRefusal(outcome.reason);
  return outcome.value;
}
