import { Cluster } from './cluster.ts';
import { type Codec, codecs } from './codecs.ts';
import { Consumer, type ConsumerOptions } from './consumer.ts';
import { wholeNumber } from './errors.ts';
import { checkLogin, type Login } from './login.ts';
import type { ClientContext } from './partitions.ts';
import { Producer, type ProducerOptions } from './producer.ts';
import { Reader, type ReaderOptions } from './reader.ts';
import { type TlsOptions, transportFor } from './transport.ts';
import { parseServiceUrl } from './urls.ts';

/** docs/native.md describes each option, with its default. */
export interface ClientOptions {
  readonly login?: Login;
  /** For a `pulsar+ssl://` URL. */
  readonly tls?: TlsOptions;
  readonly requestTimeoutMs?: number;
  readonly keepAliveMs?: number;
  readonly partitionRefreshMs?: number;
}

/** Without a codec, values are buffers. */
type Typed<Options, T> = Options & { readonly codec?: Codec<T> };

const codecOf = <T>({ codec }: { readonly codec?: Codec<T> }): Codec<T> => codec ?? (codecs.bytes as Codec<T>);

/** Connects on first use. Its producers, consumers and readers share one connection to each broker. */
export class Client implements AsyncDisposable {
  readonly #context: ClientContext;

  /** `url` is such as `pulsar://127.0.0.1:6650`, or `pulsar://a:6650,b:6650` for some of a cluster's brokers. */
  constructor(url: string, options: ClientOptions = {}) {
    const seeds = parseServiceUrl(url);
    const cluster = new Cluster(seeds, {
      transport: transportFor(seeds[0], options.tls),
      login: checkLogin(options.login),
      requestTimeoutMs: wholeNumber('requestTimeoutMs', options.requestTimeoutMs ?? 30_000, 1),
      keepAliveMs: wholeNumber('keepAliveMs', options.keepAliveMs ?? 30_000, 1),
    });
    const partitionRefreshMs = wholeNumber('partitionRefreshMs', options.partitionRefreshMs ?? 60_000, 1);
    this.#context = { cluster, partitionRefreshMs, children: new Set() };
  }

  createProducer<T = Buffer>(options: Typed<ProducerOptions, T>): Promise<Producer<T>> {
    return Producer.open(this.#context, options, codecOf(options));
  }

  subscribe<T = Buffer>(options: Typed<ConsumerOptions, T>): Promise<Consumer<T>> {
    return Consumer.open(this.#context, options, codecOf(options));
  }

  createReader<T = Buffer>(options: Typed<ReaderOptions, T>): Promise<Reader<T>> {
    return Reader.open(this.#context, options, codecOf(options));
  }

  /** Closes all that it opened, once their messages and acknowledgements are answered, and leaves no handle open. */
  async close(): Promise<void> {
    await Promise.all(Array.from(this.#context.children, (child) => child.close()));
    this.#context.cluster.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
