// What the console asks of the broker while it stays open, and how it copes with a large one.
import type { Page } from 'playwright-core';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { field, link, rowOf, see } from './browser.ts';
import { openStage, visit } from './stage.ts';

const stage = await openStage();
t.teardown(() => stage[Symbol.asyncDispose]());
const { kafka, producer, channel } = stage;
await stage.context.clock.install();

/** Counted in the page, so that the count is up to date as soon as its clock has been moved. */
async function countRequests(page: Page, path: string): Promise<() => Promise<number>> {
  await page.evaluate(`{
    const send = fetch;
    window.requests = 0;
    window.fetch = (url, options) => ((window.requests += url.includes('${path}')), send(url, options));
  }`);
  return () => page.evaluate('requests');
}

/** Moves the page's clock from poll to poll, until the condition holds. */
const pollUntil = (page: Page, condition: () => Promise<boolean>, what: string) =>
  eventually(() => page.clock.runFor(2000).then(condition), what, { intervalMs: 100 });

t.test('the charts show the traffic of each protocol', async (t) => {
  const page = await visit(t, stage);
  await channel.assertQueue('busy');
  const legend = (title: string) => page.getByRole('region', { name: title }).locator('figcaption').innerText();
  await pollUntil(
    page,
    async () => {
      await producer.send({ topic: 'busy', messages: [{ value: 'x' }] });
      channel.sendToQueue('busy', Buffer.from('x'), { persistent: true });
      await channel.waitForConfirms();
      const [rates, latencies] = await Promise.all([legend('Messages in'), legend('Time to store')]);
      return [/Kafka (?!0\s)\d/, /AMQP (?!0\s)\d/].every((figure) => figure.test(rates) && figure.test(latencies));
    },
    'both protocols in the legends',
  );
  t.match(await legend('Messages in'), /Native 0$/);
  t.match(await legend('Messages out'), /Kafka 0\s+AMQP 0\s/, 'nothing was consumed');
  t.equal(await page.locator('canvas').count(), 4);
});

t.test('polling stops in a hidden tab and under a selection, and waits for a slow answer', async (t) => {
  const page = await visit(t, stage, { at: '#/backlogs' });
  await link(page, 'busy').waitFor();
  const requests = await countRequests(page, '/v1/backlogs');
  const staysQuiet = async (why: string, forMs = 15_000) => {
    const before = await requests();
    await page.clock.runFor(forMs);
    t.equal(await requests(), before, why);
    return () => pollUntil(page, async () => (await requests()) > before, 'polling to go on');
  };
  const setHidden = (value: boolean) =>
    page.evaluate(`Object.defineProperty(document, 'hidden', { value: ${value}, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'))`);

  await setHidden(true);
  const afterHiding = await staysQuiet('hidden');
  await setHidden(false);
  await afterHiding();

  await rowOf(page, 'busy').selectText();
  await see(page, 'Paused');
  const afterSelecting = await staysQuiet('selected');
  t.match(await page.evaluate('String(getSelection())'), 'busy');
  await page.evaluate('getSelection().removeAllRanges()');
  await afterSelecting();

  let isHeld = false;
  await page.route('**/v1/backlogs?*', () => {
    isHeld = true;
  });
  await pollUntil(page, async () => isHeld, 'a request to hold');
  await staysQuiet('unanswered', 10_000);
});

t.test('rows keep their places while one has the focus', async (t) => {
  await channel.assertQueue('quiet');
  const page = await visit(t, stage, { at: '#/backlogs?sort=-messages' });
  const names = async () => (await page.locator('tbody a').allInnerTexts()).join();
  await link(page, 'quiet').focus();
  for (const _ of range(900)) channel.sendToQueue('quiet', Buffer.from('x'));
  await channel.waitForConfirms();
  await pollUntil(page, () => rowOf(page, 'quiet').getByText('900', { exact: true }).isVisible(), 'the new count');
  t.equal(await names(), 'busy,quiet');
  t.equal(await page.evaluate('document.activeElement.textContent'), 'quiet');
  await page.mouse.move(0, 0);
  await field(page, 'Search backlogs').focus();
  await pollUntil(page, async () => (await names()) === 'quiet,busy', 'the new order');
});

t.test('no page is wider than a phone', async (t) => {
  const page = await visit(t, stage);
  await page.setViewportSize({ width: 380, height: 700 });
  for (const [at, text] of [
    ['', 'Messages in'],
    ['backlogs', 'quiet'],
    ['backlogs/queue/%2F/busy', 'Skip this message'],
    ['topics/public%2Fdefault/busy', 'in partition 0'],
    ['connections', 'mailer'],
    ['cluster', 'Serving'],
  ]) {
    await page.goto(`${stage.broker.endpoints.http}/#/${at}`);
    await see(page, text);
    t.equal(await page.evaluate('document.documentElement.scrollWidth'), 380, `#/${at}`);
  }
});

t.test('of 10,000 topics the page fetches and draws only those in view', async (t) => {
  const admin = kafka.admin();
  for (const thousand of range(10)) {
    const topics = range(1000).map((index) => ({ topic: `sensor-${thousand}${String(index).padStart(3, '0')}` }));
    await admin.createTopics({ topics, waitForLeaders: false, timeout: 60_000 });
  }
  await admin.disconnect();

  const page = await visit(t, stage);
  const [response] = await Promise.all([page.waitForResponse('**/v1/topics?*'), link(page, 'Topics').click()]);
  await see(page, '1–50 of 10,001');
  t.ok((await response.body()).length < 10_000);
  t.ok((await page.locator('*').count()) < 1000);
  await link(page, 'Next').click();
  await link(page, 'sensor-0049').waitFor();
  await link(page, 'Name').click();
  await link(page, 'sensor-9999').waitFor();
  await field(page, 'Search topics').fill('sensor-765');
  await see(page, '10 topics');
  await link(page, 'sensor-7654').click();
  await see(page, 'This topic has no messages');
  await page.goBack();
  await see(page, '10 topics');
  t.equal(await field(page, 'Search topics').inputValue(), 'sensor-765');
});
