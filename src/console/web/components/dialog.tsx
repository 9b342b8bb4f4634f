import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { problemOf } from '../state/api.ts';
import { reloadEverything } from '../state/resource.ts';
import { Store, useStore } from '../state/store.ts';
import { Notice } from './states.tsx';
import { announce } from './toast.tsx';

/** A dialog lives outside the page, so that no refresh of the page can take it away or change what it asks. */
const opened = new Store<VNode | undefined>(undefined);
addEventListener('hashchange', () => opened.set(undefined));

export const closeDialog = (): void => opened.set(undefined);

export function DialogHost(): VNode | undefined {
  return useStore(opened);
}

interface OpenerProps {
  dialog(): VNode;
  look?: 'primary' | 'danger';
  label?: string;
  children: ComponentChildren;
}

export function Opener({ dialog, look, label, children }: OpenerProps): VNode {
  return (
    <button type="button" class={look} aria-label={label} aria-haspopup="dialog" onClick={() => opened.set(dialog())}>
      {children}
    </button>
  );
}

interface DialogProps {
  title: string;
  /** The label of the button that does it. */
  verb: string;
  /** Whether something is lost. Cancel then has the first focus, unless there is something to fill in. */
  isDestructive?: boolean;
  isReady?: boolean;
  /** Resolves to what to announce. What it throws is shown, and the dialog stays. */
  act(): Promise<string>;
  children: ComponentChildren;
}

/** The click or the key that opens a dialog must not confirm it too, by being doubled or held. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1) event.preventDefault();
}

function ignoreHeldEnter(event: KeyboardEvent): void {
  if (event.repeat && event.key === 'Enter' && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
}

export function Dialog({ title, verb, isDestructive, isReady = true, act, children }: DialogProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [isBusy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState<string>();

  useLayoutEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    const first = element.current?.querySelector<HTMLElement>('input:not([type=checkbox]), select, textarea');
    (first ?? element.current?.querySelector<HTMLElement>(isDestructive ? '.cancel' : '[type=submit]'))?.focus();
    return () => {
      element.current?.close();
      if (opener instanceof HTMLElement && opener.isConnected) opener.focus();
    };
  }, []);

  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (isBusy || !isReady) return;
    setBusy(true);
    setRefusal(undefined);
    try {
      announce(await act());
      if (element.current?.open) closeDialog();
    } catch (error) {
      const { reason, isOutage } = problemOf(error);
      const told = isOutage ? `${reason} It may have been done all the same, so look before you try again.` : reason;
      // The Back button, or a second Escape, takes a dialog away even while it works.
      if (element.current?.open) setRefusal(told);
      else announce(`${title.replace(/\?$/, '')}: ${told}`, 'warning');
      setBusy(false);
    }
    reloadEverything();
  };

  return (
    <dialog
      ref={element}
      aria-labelledby={titleId}
      onKeyDown={ignoreHeldEnter}
      onCancel={(event) => isBusy && event.preventDefault()}
      onClose={() => element.current?.isConnected && closeDialog()}
    >
      <form onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        <div class="dialog-body">
          {children}
          {refusal && <Notice tone="bad">{refusal}</Notice>}
        </div>
        <footer class="buttons">
          <button type="button" class="cancel" disabled={isBusy} onClick={closeDialog}>
            Cancel
          </button>
          <button
            type="submit"
            onClick={ignoreSecondClick}
            class={isDestructive ? 'primary danger' : 'primary'}
            aria-disabled={isBusy || !isReady}
          >
            {isBusy ? 'Working…' : verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
