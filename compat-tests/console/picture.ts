// npm run docs:console -- [--all DIR]
// Makes docs/console.png. With --all it instead puts every page in DIR, in both themes and in a narrow window, to look at.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import type { Page } from 'playwright-core';
import { runScript } from '../support/programs.ts';
import { button, logIn, see } from './browser.ts';
import { openShop } from './shop.ts';
import { openStage } from './stage.ts';

const PICTURE = fileURLToPath(new URL('../../docs/console.png', import.meta.url));
const BILLING = 'backlogs/group/public%2Fdefault/billing';
const DEAD_LETTERS = 'backlogs/queue/%2F/emails.dead';
const ORDERS = 'topics/public%2Fdefault/orders';

/** Each with its link, and the button to press there. */
const VIEWS: Record<string, [string, string?]> = {
  backlogs: ['backlogs'],
  create: ['backlogs', 'Create'],
  'no-match': ['backlogs?search=nothing'],
  group: [BILLING],
  skip: [BILLING, 'Skip this message'],
  move: [BILLING, 'Move'],
  partitions: [`${BILLING}?tab=partitions`],
  'dead-letters': [DEAD_LETTERS],
  replay: [DEAD_LETTERS, 'Replay this message'],
  'queue-settings': [`${DEAD_LETTERS}?tab=settings`],
  binary: ['backlogs/queue/%2F/thumbnails'],
  topics: ['topics'],
  topic: [ORDERS],
  publish: [ORDERS, 'Publish'],
  delete: [ORDERS, 'Delete'],
  'topic-settings': [`${ORDERS}?tab=settings`],
  'not-found': ['topics/public%2Fdefault/missing'],
  connections: ['connections'],
  cluster: ['cluster'],
  overview: [''],
};

const LOOKS = [
  { look: 'light', colorScheme: 'light', width: 1280 },
  { look: 'dark', colorScheme: 'dark', width: 1280 },
  { look: 'narrow', colorScheme: 'light', width: 400 },
] as const;

async function takeEachLook(page: Page, folder: string, name: string): Promise<void> {
  await page.locator('.loading, [aria-busy=true]').first().waitFor({ state: 'detached' });
  for (const { look, colorScheme, width } of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await page.screenshot({ path: join(folder, `${name}-${look}.png`) });
  }
}

await runScript(async () => {
  const { all } = parseArgs({ options: { all: { type: 'string' } } }).values;
  await using stage = await openStage({ viewport: { width: 1200, height: 640 }, deviceScaleFactor: all ? 1 : 1.25 });
  await using _shop = await openShop(stage);
  const { page, complaints } = await stage.newPage({
    at: '#/backlogs',
    isLoggedOut: true,
    expectedErrors: /404/,
  });
  await see(page, 'Password');
  if (all) await takeEachLook(page, all, 'login');
  await logIn(page);
  await see(page, 'Looks stuck');
  await page.mouse.move(0, 0);

  if (!all) await page.screenshot({ path: PICTURE });
  else {
    for (const [name, [at, opener]] of Object.entries(VIEWS)) {
      await page.goto(`${stage.broker.endpoints.http}/#/${at}`);
      if (opener) await button(page, opener).click();
      await takeEachLook(page, all, name);
      if (opener) await page.keyboard.press('Escape');
    }
  }
  for (const complaint of complaints) console.error(complaint);
  return complaints.length === 0 ? 0 : 1;
});
