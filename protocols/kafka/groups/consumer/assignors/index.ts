import type { AssignorName } from '../types.ts';
import type { Assignor } from './pools.ts';
import { assignRanges } from './range.ts';
import { assignUniformly } from './uniform.ts';

export type { Cohort } from './pools.ts';

export const ASSIGNORS: Readonly<Record<AssignorName, Assignor>> = { uniform: assignUniformly, range: assignRanges };

export function isAssignorName(name: string): name is AssignorName {
  return Object.hasOwn(ASSIGNORS, name);
}
