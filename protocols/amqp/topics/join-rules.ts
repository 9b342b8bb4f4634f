import { consistentHash } from '../exchanges/consistent-hash.ts';
import { fanout } from '../exchanges/fanout.ts';
import { headers } from '../exchanges/headers.ts';
import { MAX_LEFT_TOPICS } from '../limits.ts';
import type { Queue } from '../queues/queue.ts';
import type { AppliedPolicy } from '../topology/applied-policy.ts';
import { type Binding, bindingId } from '../topology/binding.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { EMPTY_TABLE } from '../wire/field-value.ts';
import type { JoinSettings } from './join-settings.ts';

/** The queues of one topic. */
export type Members = ReadonlyMap<Queue, JoinSettings>;

/** The same for two queues' bindings if they match the same messages. */
export function routeOf(binding: Omit<Binding, 'target'>): string {
  const { type } = binding.exchange;
  // It gives each message to one of its queues, so no two bindings are alike.
  if (type === consistentHash) return binding.id;
  // Some clients fill in the queue's name for a key that these types ignore.
  const routingKey = type === fanout || type === headers ? '' : binding.routingKey;
  const table = type === headers ? binding.arguments : EMPTY_TABLE;
  return bindingId({ ...binding, destination: '', routingKey, arguments: table });
}

const routesOf = (queue: Queue): string[] => [...new Set([...queue.bindings].map(routeOf))].sort();

function differentBindings(queue: Queue, other: Queue, topic: string): Error {
  return preconditionFailed(
    `a policy cannot put ${queue.description} and queue '${other.name}' on topic '${topic}' with different bindings: ` +
      "each would receive the other's messages",
  );
}

export function checkMayJoin(queue: Queue, { topic }: JoinSettings): void {
  const refusal = (reason: string): Error =>
    preconditionFailed(`${queue.description} cannot join topic '${topic}': ${reason}`);
  if (queue.settings.maxPriority > 0) throw refusal('it is a priority queue, and a topic is read in order');
  if ((queue.join?.lanes.left.length ?? 0) >= MAX_LEFT_TOPICS - 1) {
    throw refusal('it has unacknowledged messages in too many topics that it has left');
  }
}

/** The queues that these policies would move onto a topic. */
function newcomersUnder(policies: ReadonlyMap<Queue, AppliedPolicy>): Map<Queue, JoinSettings> {
  const newcomers = new Map<Queue, JoinSettings>();
  for (const [queue, policy] of policies) {
    const settings = queue.joinSettingsUnder(policy);
    if (settings && settings.topic !== queue.join?.settings?.topic) newcomers.set(queue, settings);
  }
  return newcomers;
}

export function checkPolicies(
  policies: ReadonlyMap<Queue, AppliedPolicy>,
  membersOf: (topic: string) => Members | undefined,
): void {
  const stays = (queue: Queue, topic: string): boolean =>
    queue.joinSettingsUnder(policies.get(queue) ?? queue.policy)?.topic === topic;
  const firstNewcomers = new Map<string, Queue>();
  for (const [queue, settings] of newcomersUnder(policies)) {
    const { topic } = settings;
    checkMayJoin(queue, settings);
    const first = firstNewcomers.get(topic);
    if (!first) firstNewcomers.set(topic, queue);
    const others = first ? [first] : [...(membersOf(topic)?.keys() ?? [])].filter((other) => stays(other, topic));
    const routes = routesOf(queue).join();
    const unlike = others.find((other) => routesOf(other).join() !== routes);
    if (unlike) throw differentBindings(queue, unlike, topic);
  }
}

/**
 * Queues are bound one at a time, so one may be behind the others. It may catch up, but none may get a binding that the
 * others lack once they have bindings of their own. Queues that all name the topic themselves have asked to share it.
 */
export function checkBinding(binding: Binding, queue: Queue, members: Members): void {
  const settings = members.get(queue);
  if (!settings) return;
  const route = routeOf(binding);
  const others = [...members].filter(([other]) => other !== queue && other.bindings.size > 0);
  if (others.some(([other]) => routesOf(other).includes(route))) return;
  const [unlike] = others.find(([, { isByPolicy }]) => isByPolicy || settings.isByPolicy) ?? [];
  if (unlike) throw differentBindings(queue, unlike, settings.topic);
}

/** While another queue of the topic has the same binding, this one would go on getting the messages that it gave up. */
export function checkUnbinding(binding: Binding, queue: Queue, members: Members): void {
  const settings = members.get(queue);
  const route = routeOf(binding);
  if (!settings || [...queue.bindings].some((each) => each !== binding && routeOf(each) === route)) return;
  for (const [other, { isByPolicy }] of members) {
    if (other === queue || !(isByPolicy || settings.isByPolicy)) continue;
    if (routesOf(other).includes(route)) throw differentBindings(queue, other, settings.topic);
  }
}
