import { namespaceOf } from '../../../../broker/topics/namespace.ts';
import { TopicError } from '../../../../broker/topics/topics.ts';
import type { JsonObject } from '../../../json.ts';
import type { Forwarder } from '../../forwarders/forwarder.ts';
import type { ForwarderSettings } from '../../forwarders/forwarder-store.ts';
import { needsToForward } from '../../requests/permissions.ts';
import type { Call } from '../call.ts';
import { badRequest, found, objectNotFound } from '../errors.ts';
import { checkName, Fields } from '../fields.ts';
import { single } from '../listing.ts';
import { type Handling, NO_CONTENT, type Route, route, stored } from '../route.ts';
import { listOf } from '../spread.ts';
import { exchangeName } from './exchanges.ts';

export const FORWARDER_COMPONENT = 'forwarder';
const KEYS = ['topic', 'exchange', 'start', 'routing-key'];

type Describe = (forwarder: Forwarder) => JsonObject;

function settingsJson({ topic, exchange, start, routingKey }: ForwarderSettings): JsonObject {
  return { topic, exchange, start, 'routing-key': routingKey };
}

export function forwarderParameterJson({ definition }: Forwarder): JsonObject {
  return { component: FORWARDER_COMPONENT, name: definition.name, value: settingsJson(definition) };
}

function checkTopicName({ broker }: Pick<Call, 'broker'>, name: string): string {
  try {
    broker.topics.validate({ name });
  } catch (error) {
    if (!(error instanceof TopicError)) throw error;
    if (error.code === 'INVALID_NAME') throw badRequest(error.message);
  }
  return name;
}

/** Reads a parameter's `value`. An unknown key is refused, since a misspelt `start` would pass over a whole topic. */
export function forwarderFromJson(call: Pick<Call, 'broker'>, parameter: Fields): ForwarderSettings {
  const value = new Fields(parameter.require('value').object('value'));
  if (Object.keys(value.json).some((key) => !KEYS.includes(key))) {
    throw badRequest(`a forwarder takes only ${KEYS.join(', ')}`);
  }
  const start = value.require('topic', 'exchange').text('start', 'latest');
  if (start !== 'latest' && start !== 'earliest') throw badRequest('start must be latest or earliest');
  return {
    topic: checkTopicName(call, value.name('topic')),
    exchange: exchangeName(value.name('exchange')),
    start,
    routingKey: value.has('routing-key') ? value.name('routing-key') : undefined,
  };
}

function statusJson(forwarder: Forwarder): JsonObject {
  const { definition, counters, lastError } = forwarder;
  const { state, reason = null, backlog } = forwarder.status();
  return {
    name: definition.name,
    ...settingsJson(definition),
    user: definition.user?.name,
    namespace: namespaceOf(definition.virtualHost),
    state,
    reason,
    backlog,
    ...counters,
    last_error: lastError?.message ?? null,
    last_error_at: lastError ? new Date(lastError.atMs).toISOString() : null,
  };
}

function listBy(describe: Describe, overseer?: 'monitoring'): Handling {
  return listOf((call) =>
    call.hosts(overseer).flatMap((host) =>
      call.server.forwarders.list(host).map((forwarder) => ({
        vhost: host.name,
        name: forwarder.definition.name,
        describe: () => ({ vhost: host.name, ...describe(forwarder) }),
      })),
    ),
  );
}

function oneOf(describe: Describe): Route['handle'] {
  return (call) => {
    const host = call.host();
    const forwarder = found(call.server.forwarders.get(host, call.parameter('name')));
    return single(call, { vhost: host.name, ...describe(forwarder) });
  };
}

const put: Route['handle'] = async (call) => {
  const fields = await call.body();
  const host = call.host();
  const settings = forwarderFromJson(call, fields);
  call.authoriseAll(host, needsToForward(call.actorIn(host), settings));
  const name = checkName('name', call.parameter('name'));
  return stored(await call.server.forwarders.put(host, name, { ...settings, user: call.author }));
};

const remove: Route['handle'] = async (call) => {
  if (!(await call.server.forwarders.delete(call.hostToAdminister(), call.parameter('name')))) throw objectNotFound();
  return NO_CONTENT;
};

const parameters = listBy(forwarderParameterJson);
const statuses = listBy(statusJson, 'monitoring');

export const forwarderRoutes: readonly Route[] = [
  route('GET /parameters', 'policymaker', 'Every parameter; forwarders are the only kind', parameters),
  route('GET /parameters/forwarder', 'policymaker', "Every forwarder's definition", parameters),
  route('GET /parameters/forwarder/{vhost}', 'policymaker', 'Those of one virtual host', parameters),
  route('GET /parameters/forwarder/{vhost}/{name}', 'policymaker', 'One definition', oneOf(forwarderParameterJson)),
  route('PUT /parameters/forwarder/{vhost}/{name}', 'policymaker', 'Defines or changes a forwarder', put),
  route('DELETE /parameters/forwarder/{vhost}/{name}', 'policymaker', 'Deletes it, with its cursors', remove),
  route('GET /forwarders', 'management', "Every forwarder's state, backlog and counts", statuses),
  route('GET /forwarders/{vhost}', 'management', 'Those of one virtual host', statuses),
  route('GET /forwarders/{vhost}/{name}', 'management', "One forwarder's", oneOf(statusJson)),
];
