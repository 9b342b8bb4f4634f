import { randomBytes } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { tryLock } from '../file-lock.ts';
import { ToolRefusal } from '../inspect/tool-refusal.ts';
import { type Answer, decodePair, exchangePath, type Grant } from './exchange.ts';

const ANSWER_POLL_MS = 20;
const TOUCH_INTERVAL_MS = 1000;

/** The command's side of the exchange with a running broker. */
export class SnapshotRequest {
  readonly #root: string;
  readonly #id: string;
  readonly #file: FileHandle;
  #touchedAtMs = performance.now();

  private constructor(root: string, id: string, file: FileHandle) {
    this.#root = root;
    this.#id = id;
    this.#file = file;
  }

  static async make(root: string): Promise<SnapshotRequest> {
    const id = randomBytes(8).toString('hex');
    const path = exchangePath(root, id, 'request');
    // Under another name until it is locked, or the broker would take it for that of a dead command.
    const file = await open(`${path}.new`, 'wx');
    try {
      // The broker may be another user, and has to open it to test the lock.
      await file.chmod(0o644);
      if (!tryLock(file, 'exclusive')) throw new ToolRefusal(`cannot lock ${path}.new`);
      await rename(`${path}.new`, path);
    } catch (error) {
      await file.close();
      await rm(`${path}.new`, { force: true });
      throw error;
    }
    return new SnapshotRequest(root, id, file);
  }

  /** Undefined if there is no answer within this time. */
  async awaitGrant(timeoutMs: number): Promise<Grant | undefined> {
    const deadlineMs = performance.now() + timeoutMs;
    while (!existsSync(this.#path('answer'))) {
      this.#checkNotDropped('request');
      if (performance.now() > deadlineMs) return undefined;
      await delay(ANSWER_POLL_MS);
    }
    const lines = this.#lines();
    const { value: line = '' } = await lines.next();
    await lines.return();
    const answer = JSON.parse(line) as Answer;
    if ('refusal' in answer) throw new ToolRefusal(`the broker refused the backup: ${answer.refusal}`);
    return answer;
  }

  async *metadataPairs(): AsyncGenerator<[key: Buffer, value: Buffer]> {
    const lines = this.#lines();
    await lines.next();
    for await (const line of lines) yield decodePair(line);
  }

  /** Tells the broker that the copy is getting on, and throws if the broker no longer holds the snapshot. */
  async keepAlive(): Promise<void> {
    this.#checkNotDropped('answer');
    if (performance.now() - this.#touchedAtMs < TOUCH_INTERVAL_MS) return;
    this.#touchedAtMs = performance.now();
    await this.#file.utimes(new Date(), new Date());
  }

  async end(): Promise<void> {
    await this.#file.close();
    await rm(this.#path('request'), { force: true });
    await rm(this.#path('answer'), { force: true });
  }

  #checkNotDropped(part: 'request' | 'answer'): void {
    if (existsSync(this.#path(part))) return;
    const causes = 'it stopped, its disk is full, or the copy stalled';
    throw new ToolRefusal(`the broker gave up the backup: ${causes}. See its log, and try again`);
  }

  #path(part: 'request' | 'answer'): string {
    return exchangePath(this.#root, this.#id, part);
  }

  async *#lines(): AsyncGenerator<string, void> {
    const input = createReadStream(this.#path('answer'));
    try {
      yield* createInterface({ input });
    } finally {
      input.destroy();
    }
  }
}
