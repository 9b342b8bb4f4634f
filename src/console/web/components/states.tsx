import type { ComponentChildren, VNode } from 'preact';
import type { Problem } from '../state/api.ts';
import type { Resource } from '../state/resource.ts';
import { sentence } from '../text/format.ts';
import { Icon, type IconName } from './icon.tsx';

export type Tone = 'plain' | 'good' | 'warn' | 'bad';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'note'}>
      {tone !== 'plain' && <Icon name={tone === 'good' ? 'check' : 'warning'} />}
      <div>{children}</div>
    </div>
  );
}

/** Says what a list lacks, as when a broker of the cluster did not answer. */
export function Gaps({ problems }: { problems: readonly string[] }): VNode | null {
  if (problems.length === 0) return null;
  return <Notice tone="warn">This is not the whole picture. {problems.map(sentence).join(' ')}</Notice>;
}

export function Empty(props: { title: string; icon?: IconName; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <Icon name={props.icon ?? 'empty'} />
      <strong>{props.title}</strong>
      {props.children && <div>{props.children}</div>}
    </div>
  );
}

export function Failure({ problem, retry }: { problem: Problem; retry(): void }): VNode {
  return (
    <div role="alert">
      <Empty title={problem.title} icon="warning">
        <p>{problem.reason}</p>
        <button type="button" onClick={retry}>
          Try again
        </button>
      </Empty>
    </div>
  );
}

export function Loading(): VNode {
  return (
    <div class="empty loading" role="status">
      Loading…
    </div>
  );
}

/** Through a failure that may pass, what was last known stays in view, and is marked as old. */
export function Loaded<Value>(props: { from: Resource<Value>; children(value: Value): ComponentChildren }): VNode {
  const { value, problem, isOutdated, reload } = props.from;
  if (problem && (value === undefined || !problem.mayPass)) return <Failure problem={problem} retry={reload} />;
  if (value === undefined) return <Loading />;
  return (
    <div class={problem ? 'loaded stale' : 'loaded'} aria-busy={isOutdated}>
      {problem && !problem.isOutage && <Notice tone="warn">{problem.reason} This is what was last known.</Notice>}
      {props.children(value)}
    </div>
  );
}
