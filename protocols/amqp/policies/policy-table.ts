import { type AppliedPolicy, NO_POLICY } from '../topology/applied-policy.ts';
import type { CompiledPolicy, Policy, PolicyKind, Subject } from './policy.ts';
import { POLICY_KEYS } from './policy-keys.ts';

type ByKind = Readonly<Record<PolicyKind, readonly CompiledPolicy[]>>;

/** RabbitMQ leaves a tie to chance. Going by name keeps the choice the same after a restart. */
function byPrecedence({ policy: a }: CompiledPolicy, { policy: b }: CompiledPolicy): number {
  return b.priority - a.priority || (a.name < b.name ? -1 : 1);
}

function merge(user: Policy | undefined, operator: Policy | undefined): AppliedPolicy {
  const definition = new Map(Object.entries(user?.definition ?? {}));
  for (const [name, value] of Object.entries(operator?.definition ?? {})) {
    const users = definition.get(name);
    definition.set(name, users === undefined ? value : (POLICY_KEYS.get(name)?.merge?.(users, value) ?? value));
  }
  return { name: user?.name, operatorName: operator?.name, definition, ...(user?.author && { author: user.author }) };
}

/** One virtual host's policies of both kinds. A change makes a new table, which can be tried before it is stored. */
export class PolicyTable {
  readonly #byKind: ByKind;

  constructor(byKind: ByKind = { policies: [], 'operator-policies': [] }) {
    this.#byKind = byKind;
  }

  list(kind: PolicyKind): Policy[] {
    return this.#byKind[kind].map(({ policy }) => policy);
  }

  adding(kind: PolicyKind, added: readonly CompiledPolicy[]): PolicyTable {
    return new PolicyTable({ ...this.#byKind, [kind]: [...this.#byKind[kind], ...added].sort(byPrecedence) });
  }

  /** Without a replacement, the policy of that name is removed. */
  replacing(kind: PolicyKind, name: string, replacement?: CompiledPolicy): PolicyTable {
    const policies = this.#byKind[kind].filter(({ policy }) => policy.name !== name);
    return new PolicyTable({ ...this.#byKind, [kind]: policies }).adding(kind, replacement ? [replacement] : []);
  }

  /** At most one policy of each kind applies: the matching one with the highest priority. */
  resolve(subject: Subject, name: string): AppliedPolicy {
    const first = (kind: PolicyKind): Policy | undefined =>
      this.#byKind[kind].find((each) => each.appliesTo(subject, name))?.policy;
    const user = first('policies');
    const operator = first('operator-policies');
    return user || operator ? merge(user, operator) : NO_POLICY;
  }
}

export function isSamePolicy(a: AppliedPolicy, b: AppliedPolicy): boolean {
  if (a.name !== b.name || a.operatorName !== b.operatorName || a.definition.size !== b.definition.size) return false;
  if (a.author?.name !== b.author?.name || a.author?.host !== b.author?.host) return false;
  return [...a.definition].every(([name, value]) => b.definition.get(name) === value);
}
