import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import amqp, { type ConfirmChannel } from 'amqplib';
import { Kafka, logLevel, Partitioners, type Producer } from 'kafkajs';
import type { BrowserContext, BrowserContextOptions, Page } from 'playwright-core';
import type { Test } from 'tap';
import { AdminClient } from '../../src/admin/client.ts';
import { Client } from '../../src/client/index.ts';
import { type HeadraceProcess, spawnHeadrace } from '../support/headrace-process.ts';
import { shareChromium } from './browser.ts';

export const ENTRY_VARIABLE = 'CONSOLE_TEST_ENTRY';
const GUEST = { username: 'guest', password: 'guest' };

export interface PageOptions {
  /** The link's fragment. */
  at?: string;
  /** The login form is left for the test. */
  isLoggedOut?: boolean;
  /** The browser logs every request that fails, so a test that causes some must say which. */
  expectedErrors?: RegExp;
}

/** A broker in a process of its own, its clients, and a window of Chromium. */
export interface Stage extends AsyncDisposable {
  broker: HeadraceProcess;
  context: BrowserContext;
  admin: AdminClient;
  kafka: Kafka;
  producer: Producer;
  channel: ConfirmChannel;
  native: Client;
  /** Starts a broker that has been stopped, on the same data and HTTP port. */
  startAgain(): Promise<void>;
  /** `complaints` gathers the page's errors and dialogs, and its requests to anywhere else. */
  newPage(options?: PageOptions): Promise<{ page: Page; complaints: string[] }>;
}

export async function openStage(look: BrowserContextOptions = {}): Promise<Stage> {
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-console-'));
  const stops: (() => Promise<unknown>)[] = [() => rm(dataDir, { recursive: true, force: true })];
  const stop = async (): Promise<void> => {
    for (const next of stops.splice(0).reverse()) await next().catch(() => {});
  };
  const start = async (...args: string[]): Promise<HeadraceProcess> => {
    const entry = process.env[ENTRY_VARIABLE];
    const started = await spawnHeadrace({ dataDir, entry, args: ['--kafka-initial-rebalance-delay', '0', ...args] });
    stops.push(() => started.kill());
    return started;
  };

  try {
    const broker = await start();
    const { endpoints } = broker;
    const { browser, release } = await shareChromium();
    stops.push(release);
    // Pages are tabs of one window, since each new window costs Chromium a second.
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, timezoneId: 'UTC', ...look });
    stops.push(() => context.close());
    const kafka = new Kafka({ clientId: 'checkout', brokers: [endpoints.kafka], logLevel: logLevel.NOTHING });
    const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    const connection = await amqp.connect(endpoints.amqp, { clientProperties: { connection_name: 'mailer' } });
    connection.on('error', () => {});
    const native = new Client(endpoints.native);
    stops.push(() => Promise.allSettled([producer.disconnect(), connection.close(), native.close()]));

    return {
      broker,
      context,
      admin: new AdminClient({ url: endpoints.http, fetch, credentials: GUEST }),
      kafka,
      producer,
      channel: await connection.createConfirmChannel(),
      native,
      startAgain: async () => void (await start('--http-port', new URL(endpoints.http).port)),
      async newPage({ at = '', isLoggedOut, expectedErrors } = {}) {
        if (isLoggedOut) await context.clearCookies();
        else await context.request.post(`${endpoints.http}/v1/session`, { data: GUEST, failOnStatusCode: true });
        const page = await context.newPage();
        const complaints: string[] = [];
        page.on('pageerror', (error) => complaints.push(String(error.stack)));
        page.on('dialog', (dialog) => complaints.push(`a script ran: ${dialog.message()}`));
        page.on('console', (message) => {
          if (message.type() === 'error' && !expectedErrors?.test(message.text())) complaints.push(message.text());
        });
        page.on('request', (request) => {
          if (new URL(request.url()).origin !== endpoints.http) complaints.push(`a request to ${request.url()}`);
        });
        await page.goto(`${endpoints.http}/${at}`);
        return { page, complaints };
      },
      [Symbol.asyncDispose]: stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** A page for one test, which fails if the page has any complaint. */
export async function visit(t: Test, stage: Stage, options?: PageOptions): Promise<Page> {
  const { page, complaints } = await stage.newPage(options);
  t.teardown(async () => {
    await page.close();
    t.parent?.same(complaints, [], `the page had no complaint: ${t.name}`);
  });
  return page;
}
