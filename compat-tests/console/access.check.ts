// Logging in, the keyboard, and what is shown when the broker or the user's rights fall short.
import type { Locator, Page } from 'playwright-core';
import t from 'tap';
import { button, field, link, logIn, openDialog, see } from './browser.ts';
import { openStage, visit } from './stage.ts';

const stage = await openStage();
t.teardown(() => stage[Symbol.asyncDispose]());
const { admin, channel } = stage;

const hasFocus = (target: Locator) => target.evaluate((element) => element === element.ownerDocument.activeElement);

async function tabTo(page: Page, target: Locator): Promise<void> {
  await target.waitFor();
  for (let presses = 0; !(await hasFocus(target)); presses++) {
    if (presses === 40) throw new Error(`Tab does not reach ${target}`);
    await page.keyboard.press('Tab');
  }
}

t.test('a link leads through the login to its page, and logging out ends the session', async (t) => {
  const page = await visit(t, stage, { at: '#/cluster', isLoggedOut: true, expectedErrors: /401/ });
  await logIn(page, 'guest', 'wrong');
  await see(page.getByRole('alert'), 'password is wrong');
  await logIn(page);
  await see(page, stage.broker.endpoints.kafka);
  await page.reload();
  await see(page, 'Serving');
  t.equal(
    await page.evaluate('document.cookie + JSON.stringify([localStorage, sessionStorage])'),
    '[{},{}]',
    'scripts can read no secret',
  );
  await button(page, 'Log out').click();
  await see(page, 'Password');
  await page.reload();
  await see(page, 'Password');
});

t.test('the job can be done with the keyboard alone', async (t) => {
  await channel.assertQueue('other');
  await channel.assertQueue('jobs');
  for (const name of ['one', 'two', 'three']) channel.sendToQueue('jobs', Buffer.from(name));
  await channel.waitForConfirms();
  const page = await visit(t, stage, { isLoggedOut: true });
  const { keyboard } = page;
  const use = (target: Locator) => tabTo(page, target).then(() => keyboard.press('Enter'));

  await see(page, 'Password');
  await keyboard.type('guest');
  await keyboard.press('Tab');
  await keyboard.type('guest\n');
  await use(link(page, 'All backlogs'));
  await see(page, 'other');
  await keyboard.type('/job');
  await link(page, 'other').waitFor({ state: 'detached' });
  t.ok(await hasFocus(field(page, 'Search backlogs')), 'the results do not take the focus');
  await use(link(page, 'jobs'));

  await tabTo(page, page.getByRole('list', { name: 'Messages' }).getByRole('link').first());
  await keyboard.press('ArrowDown');
  await see(page.getByRole('region', { name: 'Value' }), 'two');
  await keyboard.press('Space');
  await see(page, 'Skip 1 chosen');
  const [skip, dialog] = [button(page, 'Skip this message'), page.getByRole('dialog', { name: 'Skip 1 message?' })];
  await use(skip);
  t.ok(await hasFocus(button(dialog, 'Cancel')), 'a second Enter would destroy nothing');
  await keyboard.press('Escape');
  await dialog.waitFor({ state: 'detached' });
  t.ok(await hasFocus(skip), 'the focus comes back');
  await keyboard.press('Enter');
  await use(button(dialog, 'Skip'));
  await see(page.getByRole('status'), 'Skipped 1 message.');
  const next = async () => String(Object(await channel.get('jobs', { noAck: true })).content);
  t.same([await next(), await next()], ['one', 'three']);
});

t.test('the theme follows the system until one is chosen, which is remembered', async (t) => {
  const page = await visit(t, stage);
  await page.emulateMedia({ colorScheme: 'dark' });
  const isDark = async () =>
    /^rgb\(\d\d?,/.test(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
  t.ok(await isDark());
  await field(page, 'Theme').selectOption('light');
  await page.reload();
  await see(page, 'Needs attention');
  t.notOk(await isDark());
});

t.test('a user with few rights is told so, and one who is deleted is logged out', async (t) => {
  await admin.createUser({ name: 'intern', password: 'a long password', tags: ['management'] });
  await admin.setPermission('intern', '/', { configure: '^$', write: '^$', read: '^$' });
  const page = await visit(t, stage, { isLoggedOut: true, expectedErrors: /403|401/ });
  await logIn(page, 'intern', 'a long password');
  await see(page, 'You have no rights to the charts');
  await link(page, 'Cluster').click();
  await see(page, 'You have no rights to this');
  await see(page, 'lacks the tag monitoring');
  await page.goto(`${stage.broker.endpoints.http}/#/backlogs/queue/%2F/jobs`);
  await see(page, 'You have no rights to this');
  const purge = await openDialog(page, 'Purge');
  await see(purge, 'You have no rights to this');
  t.ok(await button(purge, 'Purge').isDisabled());
  await admin.deleteUser('intern');
  await see(page, 'Your session has ended');
});

t.test('while the broker is down the last figures stay, and after a restart the login leads back', async (t) => {
  const page = await visit(t, stage, { at: '#/backlogs?kind=queue', expectedErrors: /ERR_|401|503/ });
  await link(page, 'jobs').waitFor();
  await stage.broker.kill();
  await see(page.getByRole('alert'), 'The broker cannot be reached');
  t.ok(await link(page, 'jobs').isVisible());
  await stage.startAgain();
  await see(page, 'Your session has ended');
  await logIn(page);
  await link(page, 'jobs').waitFor();
  t.match(page.url(), /#\/backlogs\?kind=queue$/);
});
