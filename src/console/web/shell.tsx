import type { VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import type { Overview } from '../../admin/types.ts';
import { closeDialog, DialogHost } from './components/dialog.tsx';
import { Page } from './components/layout.tsx';
import { Empty, Failure, Notice } from './components/states.tsx';
import { Toast } from './components/toast.tsx';
import { BacklogPage } from './pages/backlog.tsx';
import { BacklogsPage } from './pages/backlogs.tsx';
import { ClusterPage } from './pages/cluster.tsx';
import { ConnectionsPage } from './pages/connections.tsx';
import { OverviewPage } from './pages/overview.tsx';
import { TopicPage } from './pages/topic.tsx';
import { TopicsPage } from './pages/topics.tsx';
import { Sidebar } from './sidebar.tsx';
import { api, hasRole, problemOf } from './state/api.ts';
import { extended, type History } from './state/rates.ts';
import { POLL_MS, type Resource, useResource } from './state/resource.ts';
import { linkTo, useRoute } from './state/route.ts';

interface PageProps {
  segments: readonly string[];
  overview: Overview | undefined;
  history: Resource<History | undefined>;
}

function CurrentPage({ segments, overview, history }: PageProps): VNode {
  const [error, retry] = useErrorBoundary();
  if (error) return <Failure problem={problemOf(error)} retry={retry} />;

  const [section, first = '', second = '', name = '', topic] = segments;
  const depth = segments.length;
  if (depth === 0) return <OverviewPage overview={overview} history={history} />;
  if (section === 'backlogs' && depth === 1) return <BacklogsPage kinds={overview?.backlogKinds ?? []} />;
  if (section === 'backlogs' && (depth === 4 || depth === 5)) {
    return <BacklogPage id={{ kind: first, scope: second, name, topic }} />;
  }
  if (section === 'topics' && depth === 1) return <TopicsPage />;
  if (section === 'topics' && depth === 3) return <TopicPage id={{ namespace: first, name: second }} />;
  if (section === 'connections' && depth === 1) return <ConnectionsPage />;
  if (section === 'cluster' && depth === 1) return <ClusterPage overview={overview} />;
  return (
    <Page title="No such page">
      <Empty title="This link leads nowhere">
        <a href={linkTo([])}>Go to the overview</a>
      </Empty>
    </Page>
  );
}

/** It is sampled on every page, so that the charts are whole when the operator comes back to them. */
function useHistory(): Resource<History | undefined> {
  const history = useRef<History | undefined>(undefined);
  const load = async (signal: AbortSignal): Promise<History | undefined> => {
    if (!hasRole('monitoring')) return undefined;
    const activity = await api.withSignal(signal).activity();
    history.current = extended(history.current, activity, Date.now() / 1000);
    return history.current;
  };
  return useResource(load, null);
}

function Warnings({ from: { value, problem } }: { from: Resource<Overview> }): VNode {
  return (
    <>
      {problem && <Notice tone="bad">{problem.reason} What you see may be old. The console keeps trying.</Notice>}
      {value?.hasStoreFailed && (
        <Notice tone="bad">The store has failed and takes no writes. See the broker's log, then restart it.</Notice>
      )}
      {value?.alarms.map((alarm) => (
        <Notice key={alarm} tone="bad">
          The {alarm} alarm is raised, so producers are held back.{' '}
          <a href={linkTo(['backlogs'], { sort: '-heldBytes' })}>See which backlogs hold the most.</a>
        </Notice>
      ))}
    </>
  );
}

function focusSearch(event: KeyboardEvent): void {
  const isTyping = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
  const search = document.querySelector<HTMLElement>('main [type=search]');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || isTyping || !search) return;
  event.preventDefault();
  search.focus();
}

export function Shell({ user }: { user: string }): VNode {
  const { segments } = useRoute();
  const path = linkTo(segments);
  const overview = useResource((signal) => api.withSignal(signal).overview(), null, 2 * POLL_MS);
  const history = useHistory();
  const main = useRef<HTMLElement>(null);

  // As a browser does with a new page: Tab then goes on from its top.
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  useEffect(() => {
    addEventListener('keydown', focusSearch);
    return () => {
      removeEventListener('keydown', focusSearch);
      closeDialog();
    };
  }, []);

  return (
    <div class="shell">
      <button type="button" class="skip-link" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar user={user} section={segments[0]} overview={overview} />
      <main ref={main} tabIndex={-1}>
        <Warnings from={overview} />
        <CurrentPage key={path} segments={segments} overview={overview.value} history={history} />
      </main>
      <DialogHost />
      <Toast />
    </div>
  );
}
