import type { Overview } from '../admin/types.ts';
import { CommandFailure } from '../cli/command-line.ts';

/** The old broker is about to be switched off, and a restart would then lose all that it had. */
export function checkDurable({ mode }: Overview, { allowVolatile }: { readonly allowVolatile?: boolean }): void {
  if (mode !== 'memory' || allowVolatile) return;
  throw new CommandFailure('the target keeps its messages only in memory; to accept that, add --allow-volatile');
}
