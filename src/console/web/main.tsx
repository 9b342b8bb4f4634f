import { render, type VNode } from 'preact';
import { Failure, Loading } from './components/states.tsx';
import { Login } from './pages/login.tsx';
import { Shell } from './shell.tsx';
import { api, session } from './state/api.ts';
import { useResource } from './state/resource.ts';
import { useStore } from './state/store.ts';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/data.css';
import './styles/messages.css';

function Opening(): VNode {
  const { problem, reload } = useResource(async (signal) => {
    session.set((await api.withSignal(signal).session()).session ?? 'none');
  }, null);
  return <main class="alone">{problem ? <Failure problem={problem} retry={reload} /> : <Loading />}</main>;
}

function Console(): VNode {
  const current = useStore(session);
  if (current === 'unknown') return <Opening />;
  return typeof current === 'string' ? <Login hasEnded={current === 'ended'} /> : <Shell user={current.user} />;
}

render(<Console />, document.body.appendChild(document.createElement('div')));
