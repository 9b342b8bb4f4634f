import { mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { connect as connectPlain, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as connectSecure } from 'node:tls';
import { fileURLToPath } from 'node:url';
import amqp, { type ChannelModel } from 'amqplib';
import { Kafka, type KafkaConfig, logLevel } from 'kafkajs';
import { Client, type ClientOptions } from '../../src/client/index.ts';
import { type TestAuthority, writeIdentity } from '../support/certificates.ts';
import { type HeadraceProcess, spawnHeadrace } from '../support/headrace-process.ts';
import { callApi, type Login, writeSecureSetup } from '../support/secure-setup.ts';
import type { Sample } from './verdict.ts';

const PROBE = fileURLToPath(new URL('probe.js', import.meta.url));
/** Small caches are full, and retention is at work, well within the warm-up. */
const FLAGS = [
  '--kafka-initial-rebalance-delay',
  '0',
  '--memory-budget',
  '16MiB',
  '--retention-check-interval',
  '1s',
  '--log-level',
  'error',
];

export interface SiteOptions {
  readonly scratchDir: string;
  readonly entry: string | undefined;
  /** With TLS and required logins. */
  readonly isSecure: boolean;
  readonly snapshotDir: string | undefined;
}

/** The broker under test, and every way to reach it. */
export class Site {
  readonly broker: HeadraceProcess;
  readonly login: Login;
  readonly tls: { readonly ca: string } | undefined;
  readonly #scratchDir: string;
  readonly #authority: TestAuthority | undefined;

  static async start({ scratchDir, entry, isSecure, snapshotDir }: SiteOptions): Promise<Site> {
    const config = join(scratchDir, 'config.json');
    if (snapshotDir) await mkdir(snapshotDir, { recursive: true });
    await writeFile(config, JSON.stringify({ protocols: [{ module: PROBE, options: { snapshotDir } }] }));
    const setup = isSecure ? writeSecureSetup(scratchDir) : undefined;
    const args = ['--config', config, ...FLAGS, ...(setup?.flags ?? [])];
    const broker = await spawnHeadrace({ dataDir: join(scratchDir, 'data'), entry, args });
    return new Site(broker, setup?.admin ?? { username: 'guest', password: 'guest' }, scratchDir, setup?.authority);
  }

  private constructor(broker: HeadraceProcess, login: Login, scratchDir: string, authority?: TestAuthority) {
    this.broker = broker;
    this.login = login;
    this.tls = authority && { ca: authority.cert };
    this.#scratchDir = scratchDir;
    this.#authority = authority;
  }

  kafka(more: Partial<KafkaConfig> = {}): Kafka {
    return new Kafka({
      brokers: [this.broker.endpoints.kafka],
      logLevel: logLevel.NOTHING,
      connectionTimeout: 30_000,
      ssl: this.tls,
      sasl: this.tls && { mechanism: 'scram-sha-256', ...this.login },
      ...more,
    });
  }

  /** Its errors surface as the failure of whatever is asked of it. */
  async amqp(virtualHost = '/', { username, password } = this.login): Promise<ChannelModel> {
    const url = new URL(encodeURIComponent(virtualHost), this.broker.endpoints.amqp);
    Object.assign(url, { username, password });
    const connection = await amqp.connect(url.href, { noDelay: true, ...this.tls });
    return connection.on('error', () => {});
  }

  get nativeOptions(): ClientOptions {
    return this.tls ? { tls: this.tls, login: this.login } : {};
  }

  native(): Client {
    return new Client(this.broker.endpoints.native, this.nativeOptions);
  }

  api(method: string, path: string, body?: object, login = this.login): Promise<unknown> {
    return callApi(method, `${this.broker.endpoints.http}/api${path}`, login, body, this.tls?.ca);
  }

  addressOf(protocol: string): { host: string; port: number } {
    const endpoints: Record<string, string> = this.broker.endpoints;
    return { host: '127.0.0.1', port: Number(endpoints[protocol]?.split(':').at(-1)) };
  }

  socket(protocol: string): Socket {
    const address = this.addressOf(protocol);
    return this.tls ? connectSecure({ ...address, ...this.tls }) : connectPlain(address);
  }

  renewCertificate(): void {
    if (this.#authority) writeIdentity(this.#scratchDir, 'server', this.#authority.server());
  }

  async sample(takesSnapshot: boolean): Promise<Sample & { cpuMs: number }> {
    const socket = this.socket('probe');
    socket.write(takesSnapshot ? 'snapshot\n' : 'sample\n');
    return { ...JSON.parse(await text(socket)), diskBytes: await diskBytesOf(join(this.#scratchDir, 'data')) };
  }
}

async function diskBytesOf(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true });
  // A file may be deleted before its turn.
  const files = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => ({ blocks: 0 }))));
  return files.reduce((sum, { blocks }) => sum + 512 * blocks, 0);
}
