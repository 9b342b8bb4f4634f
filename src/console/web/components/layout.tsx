import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { linkTo, useRoute } from '../state/route.ts';
import { protocolName } from '../text/format.ts';

interface PageProps {
  title: string;
  parent?: { label: string; link: string };
  about?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, parent, about, actions, children }: PageProps): VNode {
  useEffect(() => {
    document.title = `${title} · Headrace`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          <div class="title">
            {parent && <a href={parent.link}>{parent.label}</a>}
            <h1>{title}</h1>
          </div>
          {about && <div class="about">{about}</div>}
        </div>
        <div class="buttons">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Card(props: { title?: string; aside?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      {props.title && (
        <header>
          <h2>{props.title}</h2>
          {props.aside}
        </header>
      )}
      {props.children}
    </section>
  );
}

export interface Stat {
  label: string;
  value: string;
  note?: string;
}

export function Stats({ stats }: { stats: readonly Stat[] }): VNode {
  return (
    <dl class="stats">
      {stats.map(({ label, value, note }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            {value} {note && <small>{note}</small>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

export type Fact = readonly [name: string, value: ComponentChildren];

/** A name may repeat, as a header's can. */
export function Facts({ facts }: { facts: readonly Fact[] }): VNode {
  return (
    <dl class="facts">
      {facts.map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A nested object's members are named by their path, and what is empty is left out. */
export function factsOf(values: object, prefix = ''): Fact[] {
  return Object.entries(values).flatMap(([name, value]: [string, unknown]): Fact[] => {
    if (value === null || value === undefined) return [];
    if (typeof value === 'object' && !Array.isArray(value)) return factsOf(value, `${prefix}${name}.`);
    return [[prefix + name, typeof value === 'string' ? value : JSON.stringify(value)]];
  });
}

export interface Tab {
  label: string;
  link: string;
  isCurrent: boolean;
  count?: number;
}

export function Tabs(props: { label: string; tabs: readonly Tab[]; look?: 'tabs' | 'segments' }): VNode {
  return (
    <nav class={props.look ?? 'tabs'} aria-label={props.label}>
      {props.tabs.map(({ label, link, isCurrent, count }) => (
        <a key={label} href={link} aria-current={isCurrent ? 'true' : undefined}>
          {label} {count !== undefined && <small>{count}</small>}
        </a>
      ))}
    </nav>
  );
}

export function Protocol({ protocol, children }: { protocol: string; children?: ComponentChildren }): VNode {
  return (
    <span class="protocol" data-protocol={protocol}>
      {children ?? protocolName(protocol)}
    </span>
  );
}

/** Takes each tab's count by its label, and gives the label of the one that the link names, or else of the first. */
export function useTabs(counts: Readonly<Record<string, number | undefined>>): [string | undefined, Tab[]] {
  const { segments, query } = useRoute();
  const labels = Object.keys(counts);
  const current = labels.find((label) => label.toLowerCase() === query.tab) ?? labels[0];
  const tabs = labels.map((label, index) => ({
    label,
    count: counts[label],
    link: linkTo(segments, { tab: index === 0 ? undefined : label.toLowerCase() }),
    isCurrent: label === current,
  }));
  return [current, tabs];
}
