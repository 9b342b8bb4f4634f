import { LookupOutcome } from '../../protocols/native/wire/commands.ts';
import { Connection, type ConnectionSettings } from './connection.ts';
import { ClientError } from './errors.ts';

const MAX_REDIRECTS = 20;

export function parseBrokerUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'pulsar:' && url.hostname && !url.username) return url;
  throw new ClientError('InvalidArgument', "a broker's URL has the form pulsar://HOST:PORT");
}

/** Finds the broker that serves a topic, and keeps one connection to each. */
export class Cluster {
  readonly #url: URL;
  readonly #settings: ConnectionSettings;
  readonly #connections = new Map<string, Connection>();
  #isClosed = false;

  constructor(url: URL, settings: ConnectionSettings) {
    this.#url = url;
    this.#settings = settings;
  }

  /** 0 for a topic that is not partitioned. */
  async partitionsOf(topic: string, autoCreate: boolean): Promise<number> {
    const connection = await this.#connect(this.#url);
    const { partitions = 0 } = await connection.request('partitionedMetadataResponse', (requestId) => {
      return { type: 'partitionedMetadata', topic, requestId, autoCreate };
    });
    return partitions;
  }

  async ownerOf(topic: string): Promise<Connection> {
    let connection = await this.#connect(this.#url);
    let authoritative = false;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const answer = await connection.request('lookupResponse', (requestId) => ({
        type: 'lookup',
        topic,
        requestId,
        authoritative,
      }));
      connection = await this.#connect(parseBrokerUrl(answer.brokerServiceUrl ?? ''));
      if (answer.outcome === LookupOutcome.connect) return connection;
      authoritative = answer.authoritative ?? false;
    }
    throw new ClientError('ServiceNotReady', `the lookup of ${topic} was redirected more than ${MAX_REDIRECTS} times`);
  }

  close(): void {
    this.#isClosed = true;
    for (const connection of this.#connections.values())
      connection.close(new ClientError('Closed', 'the client is closed'));
  }

  async #connect(url: URL): Promise<Connection> {
    if (this.#isClosed) throw new ClientError('Closed', 'the client is closed');
    const known = this.#connections.get(url.host);
    const connection = known && !known.isClosed ? known : new Connection(url, this.#settings);
    this.#connections.set(url.host, connection);
    await connection.ready;
    return connection;
  }
}
