import { HttpError } from '../../protocols/http.ts';
import { MAX_RUNNING_SEARCHES, MAX_SEARCHES, MAX_SEARCHES_PER_USER } from './limits.ts';

/** Lets a few searches read the store at once, so that operators do not starve clients. The rest wait in order. */
export class SearchQueue {
  /** Those that run come first. */
  readonly #searches: { readonly user: string; start(): void }[] = [];

  async run<Result>(user: string, search: () => Promise<Result>): Promise<Result> {
    const searches = this.#searches;
    const own = searches.filter((each) => each.user === user).length;
    if (own >= MAX_SEARCHES_PER_USER || searches.length >= MAX_SEARCHES) {
      const reason = `more searches wait than the limit of ${MAX_SEARCHES_PER_USER} for a user, or ${MAX_SEARCHES} in all`;
      throw new HttpError(429, 'too_many_requests', reason, { 'retry-after': '1' });
    }
    const entry = { user, start: (): void => {} };
    if (searches.push(entry) > MAX_RUNNING_SEARCHES) {
      await new Promise<void>((resolve) => {
        entry.start = resolve;
      });
    }
    try {
      return await search();
    } finally {
      searches.splice(searches.indexOf(entry), 1);
      searches[MAX_RUNNING_SEARCHES - 1]?.start();
    }
  }
}
