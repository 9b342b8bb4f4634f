import { Store } from './store.ts';

export const THEMES = ['system', 'light', 'dark'] as const;
export type Theme = (typeof THEMES)[number];

const STORAGE_KEY = 'headrace-theme';

/** A browser may be set to refuse storage. The choice then lasts until the page is closed. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

export const theme = new Store<Theme>(THEMES.find((name) => name === storage()?.getItem(STORAGE_KEY)) ?? 'system');
document.documentElement.dataset.theme = theme.value;

const darkSystem = matchMedia('(prefers-color-scheme: dark)');
export const isSystemDark = new Store(darkSystem.matches);
darkSystem.addEventListener('change', () => isSystemDark.set(darkSystem.matches));

export function chooseTheme(choice: Theme): void {
  document.documentElement.dataset.theme = choice;
  theme.set(choice);
  storage()?.setItem(STORAGE_KEY, choice);
}
