import {
  encodeTransfer,
  type TransferOutcome,
  type TransferState,
} from '../../../protocols/amqp/management/transfer/transfer-format.ts';
import type { Content } from '../../../protocols/amqp/wire/frames.ts';
import { ApiRefusal, type ManagementApi, pathOf } from '../management-api.ts';

/** A queue on Headrace, as a drain writes to it. */
export class TargetQueue {
  /** As the drain found it. */
  readonly first: TransferState;
  state: TransferState;
  readonly #api: ManagementApi;
  readonly #path: string;

  private constructor(api: ManagementApi, path: string, state: TransferState) {
    this.#api = api;
    this.#path = path;
    this.first = state;
    this.state = state;
  }

  static async find(api: ManagementApi, vhost: string, name: string): Promise<TargetQueue | undefined> {
    const path = pathOf('migration', 'queues', vhost, name);
    try {
      return new TargetQueue(api, path, await api.json(path));
    } catch (error) {
      if (error instanceof ApiRefusal && error.status === 404) return undefined;
      throw error;
    }
  }

  async refresh(): Promise<void> {
    this.state = await this.#api.json(this.#path);
  }

  /** Resolves to the places of those that are now on disk. The others did not fit. */
  async store(messages: readonly Content[], consumer: string, fingerprint: string): Promise<readonly number[]> {
    const query = new URLSearchParams({ after: String(this.state.transferred), consumer, fingerprint });
    const outcome = await this.#api.json<TransferOutcome>(`${this.#path}?${query}`, encodeTransfer(messages));
    this.state = outcome;
    return outcome.stored;
  }

  /** Fails if the batch is not the last that was stored, or if a drain has been allowed to acknowledge it. */
  async spendReceipt(fingerprint: string): Promise<void> {
    await this.#api.json(`${this.#path}/receipt`, Buffer.from(JSON.stringify({ fingerprint })));
  }
}
