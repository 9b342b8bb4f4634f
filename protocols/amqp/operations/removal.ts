import type { Outcome } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import { MAX_DEAD_LETTERS_IN_FLIGHT, MAX_HELD_INPUT_BYTES } from '../limits.ts';
import type { Position } from '../queues/lane.ts';
import type { Queue } from '../queues/queue.ts';
import type { TravelledMessage } from '../queues/stored-message.ts';
import type { Actor } from '../requests/permissions.ts';
import { contentBytesOf } from '../wire/frames.ts';
import { Claims } from './claims.ts';
import { asRefusal } from './host-access.ts';
import { locate, type Section, sectionsOf } from './sections.ts';

const GONE = 'it is not in the queue';
const IN_USE = 'it is being dead-lettered, or a transaction has answered it';

interface Chosen extends Position {
  readonly id: string;
  readonly message: TravelledMessage;
}

export interface RemovalOptions {
  readonly dryRun?: boolean | undefined;
  /** Called for the messages in their order. Each stays unless this resolves. */
  readonly sendOn?: (message: TravelledMessage) => Promise<void>;
}

const waits = ({ lane, offset }: Pick<Position, 'lane' | 'offset'>): boolean =>
  offset < lane.endOffset && lane.backlog.nextUnacknowledged(offset) === offset;

async function read(sections: readonly Section[], id: string): Promise<Chosen | undefined> {
  const { section: { lane } = {}, offset = 0 } = locate(sections, id) ?? {};
  const record = lane && waits({ lane, offset }) ? await lane.read(offset) : undefined;
  if (!lane || !record) return undefined;
  return { id, lane, offset, bytes: record.value?.length ?? 0, message: lane.travelledMessageOf(record) };
}

/** Takes chosen messages out of a classic or quorum queue, wherever they are in it and whoever holds them. */
export class Removal {
  readonly #actor: Actor;
  readonly #queue: Queue;
  readonly #options: RemovalOptions;
  readonly #reasons = new Map<string, string>();

  constructor(actor: Actor, queue: Queue, options: RemovalOptions) {
    this.#actor = actor;
    this.#queue = queue;
    this.#options = options;
  }

  /** Durable when it resolves. */
  async run(messageIds: readonly string[]): Promise<Outcome> {
    const sections = sectionsOf(this.#queue, await this.#queue.openCaughtUp());
    const ids = [...new Set(messageIds)];
    let round: Chosen[] = [];
    let bytes = 0;
    for (const id of ids) {
      const chosen = await read(sections, id);
      if (chosen) round.push(chosen);
      else this.#reasons.set(id, GONE);
      bytes += chosen ? contentBytesOf(chosen.message.content) : 0;
      if (round.length < MAX_DEAD_LETTERS_IN_FLIGHT && bytes < MAX_HELD_INPUT_BYTES) continue;
      await this.#remove(round);
      [round, bytes] = [[], 0];
    }
    await this.#remove(round);
    await this.#queue.flush();
    const failed = ids.flatMap((id) => (this.#reasons.has(id) ? { id, reason: this.#reasons.get(id) as string } : []));
    return { done: ids.filter((id) => !this.#reasons.has(id)), failed };
  }

  async #remove(round: readonly Chosen[]): Promise<void> {
    const { dryRun, sendOn } = this.#options;
    this.#queue.checkExists();
    const claims = new Claims(this.#actor, this.#queue);
    for (const chosen of round)
      if (!claims.canRemove(chosen)) this.#reasons.set(chosen.id, waits(chosen) ? IN_USE : GONE);
    const removable = round.filter(({ id }) => !this.#reasons.has(id));
    if (dryRun) return;
    if (!sendOn) return claims.remove(removable);
    await Promise.all(
      removable.map(({ id, message }) => sendOn(message).catch((error: unknown) => this.#fail(id, error))),
    );
    // A consumer may have taken or finished any of them meanwhile.
    const now = new Claims(this.#actor, this.#queue);
    now.remove(removable.filter((chosen) => !this.#reasons.has(chosen.id) && now.canRemove(chosen)));
  }

  #fail(id: string, error: unknown): void {
    const refusal = asRefusal(error);
    if (refusal instanceof OperationError) this.#reasons.set(id, refusal.message);
    else {
      this.#actor.server.broker.logger.error({ queue: this.#queue.name, err: error }, 'could not replay a message');
      this.#reasons.set(id, "it could not be stored; see the broker's log");
    }
  }
}
