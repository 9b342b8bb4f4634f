import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { type Command, LookupOutcome } from '../../protocols/native/wire/commands.ts';
import { retryDelayMs } from './backoff.ts';
import { Connection, type ConnectionSettings } from './connection.ts';
import { ClientError, hasCode } from './errors.ts';
import { parseBrokerUrl } from './urls.ts';

const MAX_REDIRECTS = 20;

/** The loss of a topic's owner is no reason to give up while another broker answers. */
export function blameOwner(error: unknown): never {
  if (!hasCode(error, 'Disconnected')) throw error;
  throw new ClientError('ServiceNotReady', `the topic's broker cannot be reached: ${error.message}`, { cause: error });
}

/** Finds the broker that serves a topic, and keeps one connection to each. */
export class Cluster {
  readonly #seeds: readonly URL[];
  readonly #settings: ConnectionSettings;
  readonly #connections = new Map<string, Connection>();
  readonly #closing = new AbortController();
  /** The host that last answered a question about topics. */
  #guide: string | undefined;

  constructor(seeds: readonly URL[], settings: ConnectionSettings) {
    this.#seeds = seeds;
    this.#settings = settings;
    setMaxListeners(0, this.#closing.signal);
  }

  /** 0 for a topic that is not partitioned. */
  async partitionsOf(topic: string, autoCreate: boolean): Promise<number> {
    const ask = (connection: Connection) =>
      connection.request('partitionedMetadataResponse', (requestId) => {
        return { type: 'partitionedMetadata', topic, requestId, autoCreate };
      });
    const { partitions = 0 } = await this.whenReady(() => this.#askAny(ask));
    return partitions;
  }

  async ownerOf(topic: string): Promise<Connection> {
    const lookUp = (connection: Connection, authoritative = false) =>
      connection.request('lookupResponse', (requestId) => ({ type: 'lookup', topic, requestId, authoritative }));
    let answer = await this.#askAny(lookUp);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const connection = await this.#connect(this.#urlIn(answer)).catch(blameOwner);
      if (answer.outcome === LookupOutcome.connect) return connection;
      answer = await lookUp(connection, answer.authoritative).catch(blameOwner);
    }
    throw new ClientError('ServiceNotReady', `the lookup of ${topic} was redirected more than ${MAX_REDIRECTS} times`);
  }

  /** Tries again while a topic is between brokers, for as long as a request may take. */
  async whenReady<T>(attempt: () => Promise<T>): Promise<T> {
    const deadlineMs = performance.now() + this.#settings.requestTimeoutMs;
    for (let failureCount = 0; ; failureCount++) {
      try {
        return await attempt();
      } catch (error) {
        if (!hasCode(error, 'ServiceNotReady') || performance.now() >= deadlineMs) throw error;
      }
      // The next attempt reports that the client has closed.
      await delay(retryDelayMs(failureCount), undefined, { signal: this.#closing.signal }).catch(() => undefined);
    }
  }

  close(): void {
    this.#closing.abort();
    for (const connection of this.#connections.values())
      connection.close(new ClientError('Closed', 'the client is closed'));
  }

  /** A client that began with TLS follows no answer to a port without it. */
  #urlIn({ brokerServiceUrl = '', brokerServiceUrlTls = '' }: Command<'lookupResponse'>): URL {
    const isEncrypted = this.#seeds[0]?.protocol === 'pulsar+ssl:';
    return isEncrypted ? parseBrokerUrl(brokerServiceUrlTls, 'pulsar+ssl') : parseBrokerUrl(brokerServiceUrl, 'pulsar');
  }

  /** Goes on to the next broker if one cannot be reached or cannot say. */
  async #askAny<T>(ask: (connection: Connection) => Promise<T>): Promise<T> {
    let failure: ClientError | undefined;
    for (const url of this.#guides()) {
      try {
        const answer = await ask(await this.#connect(url));
        this.#guide = url.host;
        return answer;
      } catch (error) {
        if (!hasCode(error, 'Disconnected', 'Timeout', 'ServiceNotReady')) throw error;
        if (failure?.code !== 'ServiceNotReady') failure = error;
      }
    }
    throw failure;
  }

  /** A broker that a lookup named counts only while it is connected, since its address may later be another cluster's. */
  #guides(): URL[] {
    for (const [host, { isClosed }] of this.#connections) if (isClosed) this.#connections.delete(host);
    const connected = [...this.#connections.values()].filter(({ isAccepted }) => isAccepted).map(({ url }) => url);
    const urls = [...new Map([...this.#seeds, ...connected].map((url) => [url.host, url])).values()];
    const first = Math.max(
      0,
      urls.findIndex(({ host }) => host === this.#guide),
    );
    return [...urls.slice(first), ...urls.slice(0, first)];
  }

  async #connect(url: URL): Promise<Connection> {
    if (this.#closing.signal.aborted) throw new ClientError('Closed', 'the client is closed');
    const known = this.#connections.get(url.host);
    const connection = known && !known.isClosed ? known : new Connection(url, this.#settings);
    this.#connections.set(url.host, connection);
    await connection.ready;
    return connection;
  }
}
