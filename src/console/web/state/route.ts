// The place is in the fragment, so that a link works under any prefix that a reverse proxy gives the port.
import { Store, useStore } from './store.ts';

export interface Route {
  readonly segments: readonly string[];
  readonly query: Readonly<Record<string, string | undefined>>;
}

/** What is empty is left out of the link. */
export type QueryChanges = Readonly<Record<string, string | number | undefined>>;

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function currentRoute(): Route {
  const [path = '', ...query] = location.hash.replace(/^#\/?/, '').split('?');
  return {
    segments: path === '' ? [] : path.split('/').map(decoded),
    query: Object.fromEntries(new URLSearchParams(query.join('?'))),
  };
}

const route = new Store(currentRoute());
addEventListener('hashchange', () => route.set(currentRoute()));

export const useRoute = (): Route => useStore(route);

export function linkTo(segments: readonly string[], query: QueryChanges = {}): string {
  const given = Object.entries(query).flatMap(([name, value = '']) => (value === '' ? [] : [[name, String(value)]]));
  const search = given.length > 0 ? `?${new URLSearchParams(given)}` : '';
  return `#/${segments.map(encodeURIComponent).join('/')}${search}`;
}

/** To the present page. */
export const linkWith = (changes: QueryChanges): string =>
  linkTo(route.value.segments, { ...route.value.query, ...changes });

export function go(link: string): void {
  location.hash = link;
}

/** Leaves no step for the Back button. */
export function replaceWith(link: string): void {
  history.replaceState(null, '', link);
  route.set(currentRoute());
}
