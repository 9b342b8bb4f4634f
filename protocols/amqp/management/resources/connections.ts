import type { HttpResponse } from '../../../http.ts';
import { hasRole } from '../../../http-login.ts';
import type { JsonObject } from '../../../json.ts';
import type { Session } from '../../connection/session.ts';
import { textOf } from '../../wire/field-value.ts';
import type { Call } from '../call.ts';
import { found, notAuthorised } from '../errors.ts';
import { tableToJson } from '../field-json.ts';
import { single } from '../listing.ts';
import { NO_CONTENT, type Route, route } from '../route.ts';
import { listOf, merged, wherever } from '../spread.ts';

const REFUSAL = 'User not authorised to access object';

function isOwn(call: Call, session: Session): boolean {
  return session.user.name === call.caller.principal.name;
}

function maySee(call: Call, session: Session): boolean {
  return isOwn(call, session) || hasRole(call.caller, 'monitoring');
}

export function checkMaySee(call: Call, session: Session): void {
  if (!maySee(call, session)) throw notAuthorised(REFUSAL);
}

function namedSession(call: Call): Session {
  const session = found(call.allSessions().find(({ name }) => name === call.parameter('connection')));
  checkMaySee(call, session);
  return session;
}

/** A user who does not monitor sees only their own. The path may narrow them to a virtual host, a user or one name. */
export function visibleSessions(call: Call): Session[] {
  if (call.hasParameter('connection')) return [namedSession(call)];
  const host = call.hasParameter('vhost') ? call.host() : undefined;
  const user = call.hasParameter('user') ? call.parameter('user') : undefined;
  return call
    .allSessions()
    .filter(
      (session) =>
        maySee(call, session) &&
        (!host || session.virtualHost === host) &&
        (user === undefined || session.user.name === user),
    );
}

function stateOf(session: Session): string {
  if (session.isClosing) return 'closing';
  if (session.gate.isBlocked) return 'blocked';
  return session.server.alarms.raised.size > 0 ? 'blocking' : 'running';
}

function connectionJson(call: Call, session: Session): JsonObject {
  const { receivedBytes, sentBytes } = session.traffic;
  const ageMs = call.broker.messageClock.nowMs() - session.connectedAtMs;
  return {
    name: session.name,
    user_provided_name: textOf(session.clientProperties.get('connection_name')),
    vhost: session.virtualHost.name,
    user: session.user.name,
    node: call.nodeName,
    state: stateOf(session),
    type: 'network',
    protocol: 'AMQP 0-9-1',
    auth_mechanism: session.mechanism,
    ssl: session.encryption !== undefined,
    ssl_protocol: session.encryption?.version.toLowerCase(),
    ssl_cipher: session.encryption?.cipher,
    peer_cert_common_name: session.certifiedName,
    host: session.local.host,
    port: session.local.port,
    peer_host: session.remote.host,
    peer_port: session.remote.port,
    connected_at: session.connectedAtMs,
    timeout: session.heartbeatSeconds,
    frame_max: session.maxFrameBytes,
    channel_max: session.maxChannels,
    channels: session.channels().length,
    client_properties: tableToJson(session.clientProperties),
    ...call.rates.sinceLastLook(session, { recv_oct: receivedBytes, send_oct: sentBytes }, ageMs),
  };
}

const list = listOf((call) =>
  visibleSessions(call).map((session) => ({
    vhost: session.virtualHost.name,
    name: session.name,
    describe: () => connectionJson(call, session),
  })),
);

function close(call: Call, sessions: readonly Session[]): HttpResponse {
  if (!hasRole(call.caller, 'administrator') && !sessions.every((session) => isOwn(call, session))) {
    throw notAuthorised(REFUSAL);
  }
  for (const session of sessions) session.close(call.request.header('x-reason') || 'Closed via management plugin');
  return NO_CONTENT;
}

export const connectionRoutes: readonly Route[] = [
  route('GET /connections', 'management', 'The AMQP connections', list),
  route('GET /vhosts/{vhost}/connections', 'management', 'Those of one virtual host', list),
  route('GET /connections/username/{user}', 'management', 'Those of one user', list),
  route(
    'DELETE /connections/username/{user}',
    'management',
    'Closes them',
    merged(
      (call) => close(call, visibleSessions(call)),
      () => NO_CONTENT,
    ),
  ),
  route(
    'GET /connections/{connection}',
    'management',
    'One connection',
    wherever((call) => single(call, connectionJson(call, namedSession(call)))),
  ),
  route(
    'DELETE /connections/{connection}',
    'management',
    'Closes it, with the reason in `X-Reason`',
    wherever((call) => close(call, [namedSession(call)])),
  ),
];
