import { type BrokerNode, NO_BROKER } from '../../../../broker/ownership.ts';
import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import { sendTo } from '../../queues/destination.ts';
import type { Queue } from '../../queues/queue.ts';
import { generateName } from '../../topology/names.ts';
import { textField } from '../../wire/field-value.ts';
import type { Call } from '../call.ts';
import { Fields } from '../fields.ts';
import { contentFromJson } from '../message-json.ts';
import { json, type Route, route } from '../route.ts';
import { describeNode } from './nodes.ts';

/** The names that RabbitMQ also takes for the protocol. */
const AMQP_ALIASES = /^amqp-?0-?9-?1$/;
const ALARM_FIELDS = { memory: 'mem_alarm', disk: 'disk_free_alarm' };

function passed(details: JsonObject = {}): HttpResponse {
  return json({ status: 'ok', ...details });
}

function failed(reason: string, details: JsonObject = {}): HttpResponse {
  return json({ status: 'failed', reason, ...details }, 503);
}

async function alarmsOn(call: Call, brokers: readonly BrokerNode[]): Promise<HttpResponse> {
  const nodes = await Promise.all(brokers.map((node) => describeNode(call, node)));
  const alarms = nodes.flatMap((node) =>
    Object.entries(ALARM_FIELDS).flatMap(([resource, field]) => (node[field] ? { node: node.name, resource } : [])),
  );
  // One broker's death must not fail the probes of all the others.
  const silent = nodes.filter(({ running }) => !running).map(({ name }) => name);
  const details = silent.length > 0 ? { unreachable: silent } : {};
  return alarms.length === 0
    ? passed(details)
    : failed('There are alarms in effect in the cluster', { alarms, ...details });
}

function virtualHosts(call: Call): HttpResponse {
  const { ownership } = call.broker;
  const hosts = call.server.virtualHosts;
  const isDown = (name: string): boolean => {
    const bundle = hosts.bundleOf(name);
    return ownership.owns(bundle) ? !hosts.get(name) : ownership.ownerOf(bundle) === NO_BROKER;
  };
  const down = ownership.isCluster
    ? hosts.catalog
        .list()
        .map(({ name }) => name)
        .filter(isDown)
    : [];
  return down.length > 0 ? failed('Some virtual hosts are down', { 'virtual-hosts': down }) : store(call);
}

function store({ broker }: Call): HttpResponse {
  return broker.hasStoreFailed() ? failed('The store has failed, and takes no writes until a restart') : passed();
}

function portListener(call: Call): HttpResponse {
  const port = new Fields({ port: call.parameter('port') }).integer('port', { min: 0, max: 65535 });
  const ports = call.broker.listeners.map((listener) => listener.port);
  return ports.includes(port) ? passed({ port }) : failed('No active listener', { missing: port, ports });
}

function protocolListener(call: Call): HttpResponse {
  const protocols = call.broker.listeners.map(({ protocol }) => protocol);
  const wanted = call.parameter('protocols').toLowerCase().split(',');
  const missing = wanted.filter((name) => !protocols.includes(name.replace(AMQP_ALIASES, 'amqp')));
  return missing.length === 0 ? passed({ protocols }) : failed('No active listener', { missing, protocols });
}

/** Passes a message through a queue of its own, which is gone afterwards. */
async function aliveness(call: Call): Promise<HttpResponse> {
  const host = call.host();
  if (call.broker.hasStoreFailed()) return store(call);
  const name = generateName('amq.gen');
  // Whatever the policies say, the message must not enter a topic.
  const declaration = { name, durable: false, autoDelete: false, arguments: new Map([['x-topic', textField('')]]) };
  const { queue } = await host.declareQueue(declaration, { exclusiveQueues: new Set<Queue>() });
  try {
    const message = { routing_key: name, properties: {}, payload: name, payload_encoding: 'string' };
    const content = contentFromJson('', new Fields(message), call.server.maxBodyBytes);
    const [failure] = await sendTo([queue], content, call.broker.messageClock.nowMs());
    if (failure) return failed(`The test message was not stored: ${failure.message}`);
    const taken = await (await queue.open()).take();
    taken?.receipt.settle('acknowledged');
    return taken?.content.body.equals(content.body) ? passed() : failed('The test message did not come back');
  } finally {
    await host.deleteQueue(queue);
  }
}

const check = (name: string, summary: string, handle: Route['handle']): Route =>
  route(`GET /health/checks/${name}`, 'management', summary, handle);

export const healthRoutes: readonly Route[] = [
  route('GET /aliveness-test/{vhost}', 'management', 'Passes a message through a temporary queue', aliveness),
  check('alarms', '503 while a memory or disk alarm is raised on any broker', (call) =>
    alarmsOn(call, call.broker.ownership.brokers()),
  ),
  check('local-alarms', 'The same, on this one', (call) => alarmsOn(call, [call.broker.ownership.self])),
  check('virtual-hosts', '503 once the store has failed, and while a virtual host has no broker', virtualHosts),
  check('is-in-service', '503 once the store has failed', store),
  check('ready-to-serve-clients', 'The same', store),
  check('metadata-store/initialized', 'The same', store),
  check('port-listener/{port}', '503 unless the broker listens on the port', portListener),
  check('protocol-listener/{protocols}', '503 unless it serves all of these protocols', protocolListener),
  check('node-is-quorum-critical', 'Always 200, since brokers form no quorum', (call) =>
    passed(call.broker.ownership.isCluster ? {} : { reason: 'single node cluster' }),
  ),
];
