import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { HttpError, type HttpRequest } from './http.ts';

/** A browser sends one of these with every request that can change anything, and a page cannot prevent it. */
const BROWSER_HEADERS = ['origin', 'referer', 'sec-fetch-site'];

function urlOf(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

/** A browser adds its cached credentials to whatever a page asks for, but it also says where the page is from. */
export function checkSameSite(request: HttpRequest): void {
  const site = request.header('sec-fetch-site');
  const page = request.header('origin') ?? request.header('referer');
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : page === undefined || urlOf(page)?.host === request.header('host')?.toLowerCase();
  if (!isOwn) throw new HttpError(403, 'forbidden', 'requests from the pages of other sites are refused');
}

/** Any site can point its own name at this broker, and its pages then count as the broker's. It cannot have these names. */
export function namesThisBroker(request: HttpRequest, allowed: readonly string[]): boolean {
  const name = urlOf(`http://${request.header('host') ?? 'localhost'}`)?.hostname;
  if (name === undefined) return false;
  if (isIP(name) !== 0 || !name.includes('.') || name.endsWith('.localhost')) return true;
  return [hostname(), ...allowed].some((each) => each.toLowerCase() === name);
}

/** For a request by a name that may be another site's. Programs are let through, since they need a password to get on. */
export function checkNotFromBrowser(request: HttpRequest): void {
  if (BROWSER_HEADERS.every((name) => request.header(name) === undefined)) return;
  throw new HttpError(403, 'forbidden', 'browsers may use this host name only if --http-allowed-hosts lists it');
}

/** The only sign of a page that just reads. Some programs, such as PowerShell, show it too. */
export function hasBrowserAgent(request: HttpRequest): boolean {
  return /mozilla/i.test(request.header('user-agent') ?? '');
}

/**
 * Throws an `HttpError` for whatever may come from another site's page. It suits routes that take no password, so an unknown
 * host name is refused for programs too: a page that only reads cannot be told from one.
 */
export function refuseOtherSites(request: HttpRequest, hostNames: readonly string[]): void {
  checkSameSite(request);
  if (namesThisBroker(request, hostNames)) return;
  throw new HttpError(403, 'forbidden', 'this host name may be used only if --http-allowed-hosts lists it');
}
