import { MAX_POLICIES } from '../../limits.ts';
import { compilePolicy } from '../../policies/compile-policy.ts';
import type { CompiledPolicy, PolicyKind, PolicyRequest } from '../../policies/policy.ts';
import { PolicyTable } from '../../policies/policy-table.ts';
import { settingsOf } from '../../queues/queue-settings.ts';
import { routeOf } from '../../topics/join-rules.ts';
import { type Candidate, type JoinSettings, joinSettingsOf } from '../../topics/join-settings.ts';
import { NO_POLICY } from '../../topology/applied-policy.ts';
import { queueTypeOf } from '../../topology/arguments.ts';
import type { Binding } from '../../topology/binding.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import { badRequest } from '../errors.ts';

interface Member extends JoinSettings {
  readonly queue: string;
  readonly routes: Set<string>;
}

const differentBindings = ({ queue, topic }: Member, other: Member): Error =>
  badRequest(
    `a policy cannot put queues '${queue}' and '${other.queue}' on topic '${topic}' with different bindings: ` +
      "each would receive the other's messages",
  );

const sameRoutes = (a: Member, b: Member): boolean =>
  a.routes.size === b.routes.size && [...a.routes].every((route) => b.routes.has(route));

/**
 * A virtual host's policies as an import will leave them, and the queues that they then put on topics. It applies the
 * rules of join-rules.ts to queues that do not exist yet. Policies come first, then queues, then bindings.
 */
export class PlannedJoins {
  readonly #host: VirtualHost | undefined;
  readonly #policies: Record<PolicyKind, Map<string, CompiledPolicy>>;
  readonly #members = new Map<string, Member>();
  readonly #topics = new Map<string, Member[]>();
  /** Undefined while no policy names a topic, so that an import with none tries no patterns. */
  #table: PolicyTable | undefined;

  constructor(host: VirtualHost | undefined) {
    const compiled = (kind: PolicyKind, policies: readonly PolicyRequest[] = []): Map<string, CompiledPolicy> =>
      new Map(policies.map((policy) => [policy.name, compilePolicy(kind, policy)]));
    this.#host = host;
    this.#policies = {
      policies: compiled('policies', host?.policies.list()),
      'operator-policies': compiled('operator-policies', host?.operatorPolicies.list()),
    };
  }

  addPolicy(kind: PolicyKind, request: PolicyRequest): void {
    const [policies, compiled] = [this.#policies[kind], compilePolicy(kind, request)];
    if (!policies.has(request.name) && policies.size >= MAX_POLICIES) {
      throw badRequest(`a vhost can have at most ${MAX_POLICIES} ${kind}`);
    }
    policies.set(request.name, compiled);
  }

  /** Once the last policy is added: tries them on the queues that exist. */
  applyPolicies(): void {
    const policies = [...this.#policies.policies.values()];
    if (!policies.some(({ policy }) => 'topic' in policy.definition)) return;
    this.#table = new PolicyTable().adding('policies', policies);
    const newcomers: Member[] = [];
    for (const queue of this.#host?.queues() ?? []) {
      const candidate = { ...queue.definition, exclusive: queue.owner !== undefined };
      const member = this.addQueue(candidate, [...queue.bindings].map(routeOf));
      if (member && member.topic !== queue.join?.settings?.topic) newcomers.push(member);
    }
    for (const member of newcomers) {
      const unlike = this.#topics.get(member.topic)?.find((other) => !sameRoutes(member, other));
      if (unlike) throw differentBindings(member, unlike);
    }
  }

  addQueue(queue: Candidate, routes: readonly string[] = []): Member | undefined {
    const policy = this.#table?.resolve(queueTypeOf(queue.arguments), queue.name) ?? NO_POLICY;
    const settings = joinSettingsOf(queue, policy);
    if (!settings) return undefined;
    const { topic } = settings;
    if (settingsOf(queue.arguments, policy).maxPriority > 0) {
      throw badRequest(
        `queue '${queue.name}' cannot join topic '${topic}': it is a priority queue, and a topic is read in order`,
      );
    }
    const member = { ...settings, queue: queue.name, routes: new Set(routes) };
    const members = this.#topics.get(topic) ?? [];
    members.push(member);
    this.#members.set(queue.name, member);
    this.#topics.set(topic, members);
    return member;
  }

  /** Whether a policy has it share a topic, so that the order of its bindings matters. */
  isShared(queue: string): boolean {
    const members = this.#topics.get(this.#members.get(queue)?.topic ?? '') ?? [];
    return members.length > 1 && members.some(({ isByPolicy }) => isByPolicy);
  }

  addBinding(binding: Omit<Binding, 'target'>): void {
    const member = binding.destinationType === 'queue' ? this.#members.get(binding.destination) : undefined;
    if (!member) return;
    const route = routeOf(binding);
    const others = this.#topics.get(member.topic)?.filter((other) => other !== member && other.routes.size > 0) ?? [];
    const isKnown = [member, ...others].some(({ routes }) => routes.has(route));
    const unlike = isKnown ? undefined : others.find(({ isByPolicy }) => isByPolicy || member.isByPolicy);
    if (unlike) throw differentBindings(member, unlike);
    member.routes.add(route);
  }
}
