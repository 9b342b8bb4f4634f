import type { PolicyValue } from '../topology/applied-policy.ts';
import type { QueueType } from '../topology/arguments.ts';
import type { Authored } from '../topology/definitions.ts';

export type PolicyKind = 'policies' | 'operator-policies';

/** What a policy can be applied to. */
export type Subject = QueueType | 'exchange';

export interface Policy extends Authored {
  readonly name: string;
  readonly pattern: string;
  readonly applyTo: string;
  readonly priority: number;
  readonly definition: Readonly<Record<string, PolicyValue>>;
}

/** A policy as a user gave it, in JSON that nothing has checked. */
export interface PolicyRequest extends Authored {
  readonly name: string;
  readonly pattern: unknown;
  /** `all` if undefined. */
  readonly applyTo?: unknown;
  /** 0 if undefined. */
  readonly priority?: unknown;
  readonly definition: unknown;
}

export interface CompiledPolicy {
  readonly policy: Policy;
  appliesTo(subject: Subject, name: string): boolean;
}
