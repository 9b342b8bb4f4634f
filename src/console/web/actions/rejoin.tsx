import type { VNode } from 'preact';
import type { Backlog, MoveOptions } from '../../../admin/types.ts';
import { Notice } from '../components/states.tsx';

/** A group whose consumer keeps crashing is empty at one moment and not at the next, so this does not go by its count. */
export const forcing = ({ kind }: Backlog): MoveOptions => ({ force: kind === 'group' });

export function RejoinNotice({ backlog }: { backlog: Backlog }): VNode | null {
  if (!forcing(backlog).force) return null;
  return (
    <Notice tone="plain">
      Any consumers of the group are made to rejoin it. They go on from the committed offsets, so what they have handled
      and not yet committed comes again.
    </Notice>
  );
}
