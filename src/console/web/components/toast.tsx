import type { VNode } from 'preact';
import { Store, useStore } from '../state/store.ts';
import { Icon, type IconName } from './icon.tsx';

const SHOWN_MS = 8000;
const latest = new Store<{ text: string; icon: IconName } | undefined>(undefined);

export function announce(text: string, icon: IconName = 'check'): void {
  const toast = { text, icon };
  latest.set(toast);
  setTimeout(() => latest.value === toast && latest.set(undefined), SHOWN_MS);
}

export function Toast(): VNode {
  const toast = useStore(latest);
  return (
    <div class="toast" role="status">
      {toast && (
        <div>
          <Icon name={toast.icon} />
          {toast.text}
        </div>
      )}
    </div>
  );
}
