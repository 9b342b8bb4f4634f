// A slip of the hand, or a slow answer, must not make the console act on what the operator did not mean.
import type { Locator, Page } from 'playwright-core';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { button, confirm, field, link, listedMessages, openDialog, rowOf, see } from './browser.ts';
import { openStage } from './stage.ts';

const stage = await openStage();
t.teardown(() => stage[Symbol.asyncDispose]());
const { admin, channel, producer } = stage;
const countOf = async (queue: string) => (await channel.checkQueue(queue)).messageCount;

await channel.assertQueue('home');
await channel.assertQueue('dead');
await channel.assertQueue('brief', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
for (const value of ['apple', 'pear', 'plum']) channel.sendToQueue('brief', Buffer.from(value));
await eventually(async () => (await countOf('dead')) === 3, 'the dead letters');

// One page for all, since each new one costs Chromium half a second.
let page: Page;
let dialog: Locator;
let complaints: string[];
const open = (hash: string) => page.goto(`${stage.broker.endpoints.http}/${hash}`);

/** Keeps the next such request from the broker until the result is called. */
async function hold(url: string): Promise<() => void> {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(url, (route) => released.then(() => route.continue()), { times: 1 });
  return release;
}

t.test('neither a held Enter nor the second half of a double click confirms', async (t) => {
  ({ page, complaints } = await stage.newPage({ at: '#/backlogs/queue/%2F/dead', expectedErrors: /404/ }));
  dialog = page.getByRole('dialog');
  await button(page, 'Replay this message').focus();
  await page.keyboard.down('Enter');
  await dialog.waitFor();
  await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  t.notMatch(await dialog.innerText(), 'Working', 'the key repeats');
  await dialog.locator('[type=submit]').hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  t.notMatch(await dialog.innerText(), 'Working', 'the dialog opened under the pointer');
  await page.keyboard.press('Escape');
  t.equal(await countOf('dead'), 3);
});

t.test('a double click on the confirmation does it once', async (t) => {
  await open('#/backlogs/queue/%2F/home');
  await openDialog(page, 'Publish', { Value: 'once' });
  await button(dialog, 'Publish').dblclick();
  await see(page, 'Published to home');
  t.equal(await countOf('home'), 1);
});

t.test('a new search drops the ticks, and the old results cannot be acted on meanwhile', async (t) => {
  await open('#/backlogs/queue/%2F/dead');
  await page.getByLabel('Choose all 3').check();
  const release = await hold('**/messages?*');
  await field(page, 'Text').fill('plum');
  await button(page, 'Search').click();
  await page.locator('[aria-busy=true]').waitFor();
  t.equal(await page.locator('main button:enabled', { hasText: /^(Skip|Replay)/ }).count(), 0);
  release();
  await see(page, 'Choose all 1');
  t.equal(await listedMessages(page).getByRole('checkbox', { checked: true }).count(), 0);
});

t.test('a purge says which backlog it empties, and that a search does not narrow it', async (t) => {
  await openDialog(page, 'Purge');
  await see(dialog, 'never get the 3 messages');
  t.match(await dialog.innerText(), /whole queue dead in the virtual host \/, whatever is ticked or searched for/);
  await page.keyboard.press('Escape');
});

t.test('a refusal is told even if the operator has left the dialog', async () => {
  await open('#/backlogs/queue/%2F/home');
  await openDialog(page, 'Publish', { Value: 'late' });
  const release = await hold('**/publish/**');
  await button(dialog, 'Publish').click();
  await open('#/topics');
  await dialog.waitFor({ state: 'detached' });
  await channel.deleteQueue('home');
  release();
  await see(page.getByRole('status'), /Publish to home: .*home/);
});

t.test('names that would look alike, or like nothing, are told apart', async (t) => {
  for (const name of ['twin', 'twin ', 'tw\u200bin', '\u202eniwt', '__proto__']) await channel.assertQueue(name);
  await producer.send({ topic: 'plain', messages: [{ value: 'x' }] });
  await admin.seek({ kind: 'group', scope: 'public/default', name: ' ' }, [{ topic: 'plain', to: 'earliest' }]);
  await open('#/backlogs');
  for (const shown of ['twin', '"tw\\u200bin"', '"\\u202eniwt"', '__proto__', '" "'])
    await rowOf(page, shown).waitFor();
  await link(page, '"twin "').click();
  await openDialog(page, 'Delete');
  await see(dialog, 'Delete "twin "?');
  await confirm(dialog);
  const left = (await admin.backlogs({ search: 'twin' })).items.map(({ name }) => name);
  t.same(left, ['twin']);
});

t.test('the page had no complaint', async (t) => {
  await page.close();
  t.same(complaints, []);
});
