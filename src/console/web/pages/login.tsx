import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { TextField, useForm } from '../components/fields.tsx';
import { Notice } from '../components/states.tsx';
import { api, problemOf, session } from '../state/api.ts';

/** It leaves the link alone, so the page that was asked for comes next. */
export function Login({ hasEnded }: { hasEnded: boolean }): VNode {
  const [{ username, password }, bind] = useForm({ username: '', password: '' });
  const [refusal, setRefusal] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const form = useRef<HTMLFormElement>(null);

  useLayoutEffect(() => {
    document.title = 'Log in · Headrace';
    form.current?.querySelector('input')?.focus();
  }, []);

  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    setRefusal(undefined);
    try {
      session.set(await api.logIn(username, password));
    } catch (error) {
      setRefusal(problemOf(error).reason);
      setBusy(false);
    }
  };

  return (
    <main class="alone">
      <form class="card login" ref={form} onSubmit={submit}>
        <h1 class="brand">
          <img src="console/icon.svg" alt="" width={32} height={32} />
          Headrace
        </h1>
        {hasEnded && <Notice tone="warn">Your session has ended. Log in to go on where you were.</Notice>}
        <TextField label="User" autocomplete="username" required {...bind('username')} />
        <TextField label="Password" type="password" autocomplete="current-password" required {...bind('password')} />
        {refusal && <Notice tone="bad">{refusal}</Notice>}
        <button type="submit" class="primary" aria-disabled={isBusy}>
          Log in
        </button>
        <small>
          A broker with no users takes <code>guest</code> and <code>guest</code> from its own machine.{' '}
          <a href="console/licenses.txt">Licences</a>
        </small>
      </form>
    </main>
  );
}
