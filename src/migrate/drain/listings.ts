import { DELAYED_TYPE } from '../../../protocols/amqp/exchanges/exchange-types.ts';
import { CommandFailure, ExitCode } from '../../cli/command-line.ts';
import { ApiRefusal, type ManagementApi, pathOf } from '../management-api.ts';

/** RabbitMQ leaves out the numbers until it has sampled them, which by default it does every 5 s. */
export interface ListedQueue {
  readonly name: string;
  readonly type?: string;
  readonly messages?: number;
  readonly messages_ready?: number;
  readonly delivery_limit?: number | 'unlimited';
}

export interface ListedExchange {
  readonly name: string;
  readonly type: string;
  readonly messages_delayed?: number;
}

/** What one side's management API says of a virtual host. */
export class Listings {
  readonly #api: ManagementApi;
  readonly #vhost: string;
  readonly #side: string;

  constructor(api: ManagementApi, vhost: string, side: 'source' | 'target') {
    this.#api = api;
    this.#vhost = vhost;
    this.#side = side;
  }

  queues(): Promise<ListedQueue[]> {
    return this.#list('queues', 'name,type,messages,messages_ready,delivery_limit');
  }

  async delayedExchanges(): Promise<ListedExchange[]> {
    const exchanges = await this.#list<ListedExchange>('exchanges', 'name,type,messages_delayed');
    return exchanges.filter(({ type }) => type === DELAYED_TYPE);
  }

  async #list<Row>(kind: string, columns: string): Promise<Row[]> {
    try {
      return await this.#api.json(`${pathOf(kind, this.#vhost)}?columns=${columns}`);
    } catch (error) {
      if (!(error instanceof ApiRefusal) || error.status !== 404) throw error;
      throw new CommandFailure(`the ${this.#side} has no virtual host '${this.#vhost}'`, ExitCode.notFound);
    }
  }
}
