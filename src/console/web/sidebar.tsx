import type { VNode } from 'preact';
import type { Overview } from '../../admin/types.ts';
import { Icon } from './components/icon.tsx';
import { Badge } from './components/states.tsx';
import { announce } from './components/toast.tsx';
import { api, problemOf, session } from './state/api.ts';
import { isTextSelected, type Resource } from './state/resource.ts';
import { linkTo } from './state/route.ts';
import { useStore } from './state/store.ts';
import { chooseTheme, THEMES, type Theme, theme } from './state/theme.ts';
import { capitalized } from './text/format.ts';

const SECTIONS = ['overview', 'backlogs', 'topics', 'connections', 'cluster'] as const;

async function logOut(): Promise<void> {
  try {
    await api.logOut();
    session.set('none');
  } catch (error) {
    announce(`You are still logged in. ${problemOf(error).reason}`, 'warning');
  }
}

function Liveness({ isAnswering }: { isAnswering: boolean }): VNode {
  const isPaused = useStore(isTextSelected);
  if (!isAnswering) return <Badge tone="bad">No answer</Badge>;
  return isPaused ? <Badge tone="warn">Paused: text is selected</Badge> : <Badge tone="good">Live</Badge>;
}

export function Sidebar(props: { user: string; section: string | undefined; overview: Resource<Overview> }): VNode {
  const { user, section = 'overview', overview } = props;
  return (
    <aside class="sidebar">
      <div class="brand">
        <img src="console/icon.svg" alt="" width={24} height={24} />
        Headrace <small>{overview.value?.version}</small>
      </div>
      <nav aria-label="Sections">
        {SECTIONS.map((name) => (
          <a
            key={name}
            href={linkTo(name === 'overview' ? [] : [name])}
            aria-current={name === section ? 'page' : undefined}
          >
            <Icon name={name} />
            {capitalized(name)}
          </a>
        ))}
      </nav>
      <footer>
        <Liveness isAnswering={!overview.problem} />
        <select
          aria-label="Theme"
          value={useStore(theme)}
          onChange={(event) => chooseTheme(event.currentTarget.value as Theme)}
        >
          {THEMES.map((name) => (
            <option key={name} value={name}>
              {capitalized(name)} theme
            </option>
          ))}
        </select>
        <div class="user">
          <span title={user}>{user}</span>
          <button type="button" onClick={logOut}>
            Log out
          </button>
        </div>
      </footer>
    </aside>
  );
}
