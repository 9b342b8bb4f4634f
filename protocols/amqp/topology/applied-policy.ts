import type { Authored } from './definitions.ts';

/** A value in a policy's definition, as JSON has it. */
export type PolicyValue = string | number | boolean;

/** The policy and the operator policy that a queue or an exchange is under. Only the first can have an author. */
export interface AppliedPolicy extends Authored {
  readonly name: string | undefined;
  readonly operatorName: string | undefined;
  /** The two definitions merged, under policy keys such as `max-length`. Arguments are not merged in. */
  readonly definition: ReadonlyMap<string, PolicyValue>;
}

export const NO_POLICY: AppliedPolicy = { name: undefined, operatorName: undefined, definition: new Map() };
