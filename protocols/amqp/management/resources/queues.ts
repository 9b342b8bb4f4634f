import { mapInTurns } from '../../../../broker/in-turns.ts';
import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import type { Queue } from '../../queues/queue.ts';
import type { QueueContents } from '../../queues/queue-contents.ts';
import { needsToDeclareQueue, needsToTake } from '../../requests/permissions.ts';
import { deleteQueue } from '../../requests/queue.ts';
import type { QueueDeclaration } from '../../topology/definitions.ts';
import { checkNotReserved, withoutLineBreaks } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { badRequest, found } from '../errors.ts';
import { tableToJson } from '../field-json.ts';
import { checkName, type Fields } from '../fields.ts';
import { single } from '../listing.ts';
import { contentsOf, depthOf, wantsCounts } from '../queue-depth.ts';
import { queueTraffic } from '../rates.ts';
import { NO_CONTENT, type Route, route, stored } from '../route.ts';
import { listOf } from '../spread.ts';
import { consumerRows } from './consumers.ts';

/** RabbitMQ always names the type, so that a definition means the same under another default. */
export function queueDefinitionJson({ definition, type }: Queue): JsonObject {
  const { name, durable, autoDelete } = definition;
  return {
    name,
    durable,
    auto_delete: autoDelete,
    arguments: { ...tableToJson(definition.arguments), 'x-queue-type': type },
  };
}

export function queueFromJson(given: string, fields: Fields): QueueDeclaration {
  const name = withoutLineBreaks(checkName('name', given));
  if (name === '') throw badRequest('a queue needs a name');
  return {
    name,
    durable: fields.boolean('durable', false),
    autoDelete: fields.boolean('auto_delete', false),
    arguments: fields.table('arguments'),
  };
}

async function contentsJson(call: Call, queue: Queue, contents: QueueContents): Promise<JsonObject> {
  const sizes = await contents.sizes().catch((err) => {
    if (!queue.isDeleted) call.request.logger.warn({ err, queue: queue.name }, 'could not measure a queue');
  });
  const [first] = queue.consumers;
  const active = queue.settings.hasSingleActiveConsumer
    ? [...queue.consumers].find((consumer) => contents.isActive(consumer))
    : undefined;
  return {
    ...call.rates.sinceLastLook(queue, depthOf(contents)),
    ...(sizes && {
      message_bytes: sizes.readyBytes + sizes.unacknowledgedBytes,
      message_bytes_ready: sizes.readyBytes,
      message_bytes_unacknowledged: sizes.unacknowledgedBytes,
    }),
    exclusive_consumer_tag: first?.options.isExclusive ? first.options.tag : null,
    single_active_consumer_tag: active?.options.tag ?? null,
  };
}

/** Undefined if the queue was deleted meanwhile. */
async function queueJson(call: Call, host: VirtualHost, queue: Queue): Promise<JsonObject | undefined> {
  const isBrief = call.flag('disable_stats') && !call.flag('enable_queue_totals');
  const contents = isBrief || !wantsCounts(call) ? undefined : await contentsOf(call, queue);
  const figures = contents && (await contentsJson(call, queue, contents));
  if (queue.isDeleted) return undefined;
  return {
    vhost: host.name,
    ...queueDefinitionJson(queue),
    type: queue.type,
    exclusive: queue.owner !== undefined,
    node: call.nodeName,
    state: isBrief || contents ? 'running' : 'crashed',
    policy: queue.policy.name,
    operator_policy: queue.policy.operatorName,
    effective_policy_definition: Object.fromEntries(queue.policy.definition),
    consumers: queue.consumers.size,
    ...figures,
    message_stats: isBrief ? undefined : call.rates.messageStats(queue.counters, queueTraffic),
  };
}

function named(call: Call): { host: VirtualHost; queue: Queue } {
  const host = call.host();
  return { host, queue: found(host.findQueue(call.parameter('name'))) };
}

const list = listOf((call) =>
  call
    .hosts()
    .flatMap((host) =>
      host
        .queues()
        .map((queue) => ({ vhost: host.name, name: queue.name, describe: () => queueJson(call, host, queue) })),
    ),
);

async function show(call: Call): Promise<HttpResponse> {
  const { host, queue } = named(call);
  const consumers = await mapInTurns(consumerRows(call, host, [queue]), (row) => row.describe());
  return single(call, { ...found(await queueJson(call, host, queue)), consumer_details: consumers });
}

async function declare(call: Call): Promise<HttpResponse> {
  const fields = await call.body();
  const host = call.host();
  const declaration = queueFromJson(call.parameter('name'), fields);
  checkNotReserved('queue', declaration.name);
  call.authoriseAll(host, needsToDeclareQueue(call.actorIn(host), { ...declaration, exclusive: false }));
  return stored((await host.declareQueue({ ...declaration, author: call.author })).isNew);
}

async function remove(call: Call): Promise<HttpResponse> {
  const { host, queue } = named(call);
  call.authorise(host, 'configure', 'queue', queue.name);
  if (queue.owner) throw queue.locked();
  const conditions = { ifEmpty: call.flag('if-empty'), ifUnused: call.flag('if-unused') };
  await deleteQueue(host, queue, conditions, call.request.logger);
  return NO_CONTENT;
}

async function purge(call: Call): Promise<HttpResponse> {
  const { host, queue } = named(call);
  call.authoriseAll(host, needsToTake(call.actorIn(host), queue.name));
  if (queue.owner) throw queue.locked();
  await (await queue.openCaughtUp()).purge();
  return NO_CONTENT;
}

export const queueRoutes: readonly Route[] = [
  route('GET /queues', 'management', 'Every queue, with its counts and rates', list),
  route('GET /queues/detailed', 'management', 'The same', list),
  route('GET /queues/{vhost}', 'management', 'Those of one virtual host', list),
  route('GET /queues/{vhost}/{name}', 'management', 'One queue, with its consumers', show),
  route('PUT /queues/{vhost}/{name}', 'management', 'Declares it', declare),
  route('DELETE /queues/{vhost}/{name}', 'management', 'Deletes it; takes `if-empty` and `if-unused`', remove),
  route('DELETE /queues/{vhost}/{name}/contents', 'management', 'Purges it', purge),
];
