import type { BrokerNode } from '../../broker/ownership.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import type { HttpRequest } from '../../protocols/http.ts';
import { SESSION_LIFETIME_MS } from './limits.ts';
import { digestOf } from './sessions.ts';

/** Browsers share cookies between a host's ports, so the name has the port as the browser knows it. */
function nameFor(request: HttpRequest): string {
  const port = /:(\d{1,5})$/.exec(request.header('host') ?? '')?.[1];
  return port ? `headrace_${port}` : 'headrace';
}

/** With no `Path`, a browser sends it only to `/v1`, under whatever prefix a proxy has given that. */
function cookie(request: HttpRequest, value: string, lifetimeMs: number): string {
  const isSecure = request.isEncrypted || request.header('x-forwarded-proto') === 'https';
  return `${nameFor(request)}=${value}; Max-Age=${lifetimeMs / 1000}; HttpOnly; SameSite=Strict${isSecure ? '; Secure' : ''}`;
}

/** It names the broker that keeps the session, so that a load balancer may send its requests to any. */
export function sessionCookie(request: HttpRequest, keeper: BrokerNode, secret: string): string {
  return cookie(request, `${keeper.id}.${secret}`, SESSION_LIFETIME_MS);
}

export function endedCookie(request: HttpRequest): string {
  return cookie(request, '', 0);
}

/** Undefined if the request has no cookie, or the broker that kept its session has gone. */
export function sessionNamedBy(
  { ownership }: BrokerView,
  request: HttpRequest,
): { keeper: BrokerNode; digest: string } | undefined {
  const pattern = new RegExp(`(?:^|;) *${nameFor(request)}=(\\d+)\\.([\\w-]+)`);
  const [, keeperId, secret] = pattern.exec(request.header('cookie') ?? '') ?? [];
  const keeper = ownership.brokers().find(({ id }) => String(id) === keeperId);
  return keeper && secret ? { keeper, digest: digestOf(secret) } : undefined;
}
