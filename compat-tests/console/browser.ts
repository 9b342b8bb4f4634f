import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { requireProgram } from '../support/programs.ts';

/** Without these Chromium calls its maker at every start. */
const QUIET_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** Chromium keeps only the last such flag, so this repeats those of Playwright's that matter here. */
const DISABLED_FEATURES = [
  ...['AimEnabled', 'MediaRouter', 'NetworkTimeServiceQuerying', 'OptimizationHints', 'PreconnectToSearch'],
  ...['HttpsUpgrades', 'HttpsFirstBalancedModeAutoEnable', 'LensOverlay', 'PaintHolding', 'Translate'],
  // Pages that Chromium would load for an address bar that nobody sees, and a process kept in reserve.
  ...['WebUIOmniboxPopup', 'WebUIOmniboxAimPopup', 'SpareRendererForSitePerProcess'],
];

export function findChromium(): string | undefined {
  requireProgram('chromium', 'install it, for example with `apt install chromium`');
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
}

let shared: Promise<Browser> | undefined;
let users = 0;

/** One for the process. It is closed when the last user has called `release`. */
export async function shareChromium(): Promise<{ browser: Browser; release(): Promise<void> }> {
  const args = [...QUIET_FLAGS, '--disable-software-rasterizer', `--disable-features=${DISABLED_FEATURES}`];
  shared ??= chromium.launch({ executablePath: findChromium(), args });
  users++;
  const browser = await shared;
  const release = async (): Promise<void> => {
    if (--users > 0) return;
    shared = undefined;
    await browser.close();
  };
  return { browser, release };
}

export async function logIn(page: Page, username = 'guest', password = 'guest'): Promise<void> {
  await page.getByLabel('User').fill(username);
  await page.getByLabel('Password').fill(password);
  await page.getByRole('button', { name: 'Log in' }).click();
}

export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole('button', { name, exact: true });
export const link = (within: Page | Locator, name: string): Locator => within.getByRole('link', { name, exact: true });
export const field = (within: Page | Locator, name: string): Locator => within.getByLabel(name, { exact: true });
export const rowOf = (page: Page, name: string): Locator => page.getByRole('row').filter({ has: link(page, name) });
export const listedMessages = (page: Page): Locator =>
  page.getByRole('list', { name: 'Messages' }).getByRole('listitem');

/** Waits until the text is shown. */
export const see = (within: Page | Locator, text: string | RegExp): Promise<void> =>
  within.getByText(text).first().waitFor();

/** Presses the button of that name, and gives the dialog that opens with these fields filled in. */
export async function openDialog(page: Page, opener: string, fields: Record<string, string> = {}): Promise<Locator> {
  await button(page.getByRole('main'), opener).click();
  const dialog = page.getByRole('dialog');
  for (const [name, value] of Object.entries(fields)) {
    const control = field(dialog, name);
    if (await control.evaluate(({ tagName }) => tagName === 'SELECT')) await control.selectOption({ label: value });
    else await control.fill(value);
  }
  return dialog;
}

/** Resolves once the broker has done it, which closes the dialog. */
export async function confirm(dialog: Locator): Promise<void> {
  await dialog.locator('[type=submit]').click();
  await dialog.waitFor({ state: 'detached' }).catch(async (cause) => {
    throw new Error(`The dialog stayed open: ${await dialog.innerText()}`, { cause });
  });
}
