import { timeLimited } from '../../../broker/matching-time.ts';
import { MAX_POLICIES } from '../limits.ts';
import type { AppliedPolicy } from '../topology/applied-policy.ts';
import type { ChangeGuard, Topology } from '../topology/topology.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { compilePolicy } from './compile-policy.ts';
import type { CompiledPolicy, Policy, PolicyKind, PolicyRequest, Subject } from './policy.ts';
import { POLICY_KEYS } from './policy-keys.ts';
import { isSamePolicy } from './policy-table.ts';

interface Named {
  readonly name: string;
  readonly policy: AppliedPolicy;
}

function changesAmong<Item extends Named>(
  items: Iterable<Item>,
  resolve: (item: Item) => AppliedPolicy,
): Map<Item, AppliedPolicy> {
  const changes = new Map<Item, AppliedPolicy>();
  for (const item of items) {
    const next = resolve(item);
    if (!isSamePolicy(item.policy, next)) changes.set(item, next);
  }
  return changes;
}

/** One virtual host's policies or its operator policies. A change applies to queues and exchanges once it is stored. */
export class PolicySet {
  readonly #kind: PolicyKind;
  readonly #topology: Topology;

  constructor(kind: PolicyKind, topology: Topology) {
    this.#kind = kind;
    this.#topology = topology;
  }

  /** Comes before the host's queues and exchanges are loaded. */
  async load(): Promise<void> {
    const topology = this.#topology;
    const stored = await topology.store.listPolicies(this.#kind);
    const compiled = stored.map((policy) => compilePolicy(this.#kind, policy));
    topology.policies = topology.policies.adding(this.#kind, compiled);
    for (const policy of stored) this.#warnOfIneffectiveKeys(policy);
  }

  list(): Policy[] {
    return this.#topology.policies.list(this.#kind).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  get(name: string): Policy | undefined {
    return this.#topology.policies.list(this.#kind).find((policy) => policy.name === name);
  }

  /** Resolves to whether the policy is new. An invalid one fails with an `AmqpError`. `guard` sees only this change. */
  put(request: PolicyRequest, guard?: ChangeGuard): Promise<boolean> {
    return this.#topology.change(async () => {
      const compiled = compilePolicy(this.#kind, request);
      const isNew = !this.get(request.name);
      if (isNew && this.#topology.policies.list(this.#kind).length >= MAX_POLICIES) {
        throw preconditionFailed(`vhost '${this.#topology.name}' has the most ${this.#kind} allowed, ${MAX_POLICIES}`);
      }
      await this.#replace(request.name, compiled, guard);
      this.#warnOfIneffectiveKeys(compiled.policy);
      return isNew;
    });
  }

  /** Resolves to whether there was such a policy. */
  delete(name: string, guard?: ChangeGuard): Promise<boolean> {
    return this.#topology.change(async () => {
      if (!this.get(name)) return false;
      await this.#replace(name, undefined, guard);
      return true;
    });
  }

  async #replace(name: string, replacement: CompiledPolicy | undefined, guard: ChangeGuard | undefined): Promise<void> {
    const topology = this.#topology;
    const { store } = topology;
    const table = topology.policies.replacing(this.#kind, name, replacement);
    const appliesTo =
      replacement &&
      timeLimited(replacement.appliesTo, (reason) => preconditionFailed(`the pattern is refused: ${reason}`));
    // Trying every policy on every name would make an import of many policies take cubic time.
    const mayChange = (subject: Subject, { name: subjectName, policy }: Named): boolean =>
      policy.name === name || policy.operatorName === name || appliesTo?.(subject, subjectName) === true;
    const queues = changesAmong(topology.queues.values(), (queue) =>
      mayChange(queue.type, queue) ? table.resolve(queue.type, queue.name) : queue.policy,
    );
    const exchanges = changesAmong(topology.exchanges.values(), (exchange) =>
      mayChange('exchange', exchange) ? exchange.policyUnder(table) : exchange.policy,
    );
    guard?.({ kind: 'policies', queues, exchanges });
    topology.check({ kind: 'policies', queues, exchanges });
    topology.checkRoutes({ kind: 'policies', queues, exchanges });
    if (replacement) await store.putPolicy(this.#kind, replacement.policy);
    else await store.commit([store.deletion(this.#kind, name)]);
    topology.policies = table;
    for (const [exchange, policy] of exchanges) exchange.applyPolicy(policy);
    for (const [queue, policy] of queues) topology.applyQueuePolicy(queue, policy);
    topology.noteRerouted('settings');
    await Promise.all([...queues.keys()].map((queue) => queue.joined()));
  }

  #warnOfIneffectiveKeys({ name, definition }: Policy): void {
    for (const key of Object.keys(definition)) {
      if (POLICY_KEYS.get(key)?.hasNoEffect) this.#topology.warnNoEffect(key, { policy: name });
    }
  }
}
