import { AdminClient, AdminError } from '../../../admin/client.ts';
import type { Session } from '../../../admin/types.ts';
import { sentence } from '../text/format.ts';
import { Store } from './store.ts';

/** For an action. A request that only reads brings a shorter limit of its own. */
const TIMEOUT_MS = 60_000;

/** `ended` is for one that the broker stopped taking, and `none` for never having had one or having logged out. */
export const session = new Store<Session | 'unknown' | 'none' | 'ended'>('unknown');

export const hasRole = (role: Session['roles'][number]): boolean =>
  typeof session.value === 'object' && session.value.roles.includes(role);

export const api = new AdminClient({
  url: new URL('.', location.href).href,
  async fetch(url, options) {
    const asker = session.value;
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
    if (response.status === 401 && typeof asker === 'object' && asker === session.value) session.set('ended');
    return response;
  },
});

export interface Problem {
  readonly title: string;
  readonly reason: string;
  /** Whether a later try may work as it is. */
  readonly mayPass: boolean;
  /** Whether there was no answer from the broker at all. */
  readonly isOutage: boolean;
}

const TITLES = new Map([
  [400, 'That cannot be done'],
  [403, 'You have no rights to this'],
  [404, 'Not found'],
]);

export function problemOf(error: unknown): Problem {
  const isLate = error instanceof DOMException && error.name === 'AbortError';
  if (isLate || (error instanceof AdminError && ['unreachable', 'bad_response'].includes(error.code))) {
    const reason = isLate ? 'The broker gave no answer in time.' : 'The broker cannot be reached.';
    return { title: 'No answer', reason, mayPass: true, isOutage: true };
  }
  const status = error instanceof AdminError ? error.status : 0;
  return {
    title: TITLES.get(status) ?? 'That did not work',
    reason: sentence(error instanceof Error ? error.message : String(error)),
    mayPass: status >= 500 || status === 429,
    isOutage: false,
  };
}
