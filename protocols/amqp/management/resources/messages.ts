import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import { countDelivery } from '../../message-counters.ts';
import type { Queue } from '../../queues/queue.ts';
import type { Outcome, QueuedMessage } from '../../queues/queue-contents.ts';
import { type Actor, checkAll, needsToTake } from '../../requests/permissions.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Content } from '../../wire/frames.ts';
import { checkProperties } from '../../wire/properties.ts';
import type { Call } from '../call.ts';
import { asChannelClose, badRequest, missing } from '../errors.ts';
import { MAX_GET_BYTES, MAX_GET_MESSAGES, MAX_UPLOAD_BYTES } from '../limits.ts';
import { contentFromJson, messageToJson, type PayloadFormat } from '../message-json.ts';
import { json, type Route, route, withOptions } from '../route.ts';
import { checkRoom, routeRequest, storeRouted } from '../sending.ts';
import { exchangeName } from './exchanges.ts';

/** Despite its name, `ack_requeue_true` puts a message back, as `reject_requeue_true` does. */
const ACK_MODES = new Map<string, Outcome>([
  ['ack_requeue_true', 'requeued'],
  ['ack_requeue_false', 'acknowledged'],
  ['reject_requeue_true', 'requeued'],
  ['reject_requeue_false', 'rejected'],
]);

/** Resolves to whether the message was routed, once it is stored. */
async function send(actor: Actor, exchange: string, routingKey: string, content: Content): Promise<boolean> {
  const { properties } = content;
  const destinations = routeRequest(actor, exchange, { routingKey, properties, summary: checkProperties(properties) });
  if (await storeRouted(actor, content, destinations))
    throw badRequest('rejected Unable to publish message. Check queue limits.');
  return destinations.length > 0;
}

async function publish(call: Call): Promise<HttpResponse> {
  const fields = await call.body();
  const host = call.host();
  const exchange = exchangeName(call.parameter('name'));
  if (!host.findExchange(exchange)) throw missing('exchange_not_found');
  const content = contentFromJson(exchange, fields, call.server.maxBodyBytes);
  checkRoom(call.broker);
  try {
    return json({ routed: await send(call.actorIn(host), exchange, fields.name('routing_key'), content) });
  } catch (error) {
    throw asChannelClose(error);
  }
}

interface Take {
  readonly count: number;
  readonly outcome: Outcome;
  readonly format: PayloadFormat;
}

function count(host: VirtualHost, queue: Queue, message: QueuedMessage | undefined, outcome: Outcome): void {
  for (const counters of [host.counters, queue.counters]) {
    if (message) countDelivery(counters, false, outcome === 'acknowledged', message.redelivered, 1);
    else counters.gotEmpty++;
  }
}

/** Holds each message until the last is taken, so that a requeued one is not taken twice and a failure loses none. */
async function take(actor: Actor, queue: Queue, { count: wanted, outcome, format }: Take): Promise<JsonObject[]> {
  if (queue.owner) throw queue.locked();
  const contents = await queue.openCaughtUp();
  queue.touch();
  const receipts: QueuedMessage['receipt'][] = [];
  const messages: JsonObject[] = [];
  let finalOutcome: Outcome = 'requeued';
  try {
    for (let bytes = 0; messages.length < Math.min(wanted, MAX_GET_MESSAGES) && bytes < MAX_GET_BYTES; ) {
      queue.checkExists();
      const message = await contents.take();
      count(actor.virtualHost, queue, message, outcome);
      if (!message) break;
      receipts.push(message.receipt);
      messages.push(messageToJson(message, contents.readyCount, format));
      bytes += Math.min(message.content.body.length, format.maxBytes) + message.content.properties.length;
    }
    // Again, because the queue may have joined a topic meanwhile.
    checkAll(actor, needsToTake(actor, queue.name));
    finalOutcome = outcome;
  } finally {
    for (const receipt of receipts) receipt.settle(finalOutcome);
  }
  await queue.flush();
  return messages;
}

async function get(call: Call): Promise<HttpResponse> {
  const fields = await call.body();
  const host = call.host();
  const queue = host.findQueue(call.parameter('name'));
  if (!queue) throw missing('queue_not_found');
  const mode = fields.require('ackmode', 'count', 'encoding').text('ackmode');
  const outcome = ACK_MODES.get(mode);
  if (!outcome)
    throw badRequest(`Invalid ackmode value: ${mode}. Valid values are: ${[...ACK_MODES.keys()].join(', ')}`);
  const encoding = fields.text('encoding');
  if (encoding !== 'auto' && encoding !== 'base64')
    throw badRequest('Unsupported encoding. Please use auto or base64.');
  const format = {
    alwaysBase64: encoding === 'base64',
    maxBytes: fields.integer('truncate', { min: 0 }, MAX_GET_BYTES),
  };
  const wanted = fields.integer('count', { min: 0 });
  call.authoriseAll(host, needsToTake(call.actorIn(host), queue.name));
  try {
    return json(await take(call.actorIn(host), queue, { count: wanted, outcome, format }));
  } catch (error) {
    throw asChannelClose(error);
  }
}

export const messageRoutes: readonly Route[] = [
  ...withOptions(
    { maxBodyBytes: MAX_UPLOAD_BYTES },
    route(
      'POST /exchanges/{vhost}/{name}/publish',
      'management',
      'Publishes, and answers once the message is stored',
      publish,
    ),
  ),
  route('POST /queues/{vhost}/{name}/get', 'management', 'Takes messages, in any of the four `ackmode`s', get),
];
