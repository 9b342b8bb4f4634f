import type { Channel } from '../channel/channel.ts';
import { HeldMessage } from '../queues/held-message.ts';
import { HeldRun } from '../queues/held-run.ts';
import type { Lane, Position } from '../queues/lane.ts';
import type { Queue } from '../queues/queue.ts';
import type { Actor } from '../requests/permissions.ts';

/** A delivery that awaits its answer, or a message that has come back to a quorum queue. */
type Claim = { readonly channel: Channel; readonly tag: number } | { readonly returned: Position };

export function channelsIn({ server, virtualHost }: Actor): Channel[] {
  return [...server.connections].flatMap((session) => (session.virtualHost === virtualHost ? session.channels() : []));
}

/**
 * Who has claimed which of a queue's messages. Queues remember no holders, so this asks every channel. It may be used to
 * remove messages only before anything is awaited.
 */
export class Claims {
  readonly #queue: Queue;
  readonly #byLane = new Map<Lane, Map<number, Claim>>();

  constructor(actor: Actor, queue: Queue) {
    this.#queue = queue;
    const line = queue.contents?.line;
    for (const returned of line?.returned?.positions() ?? []) this.#add(returned.lane, returned.offset, { returned });
    if (!line?.heldCount) return;
    for (const channel of channelsIn(actor)) {
      for (const [tag, { queue: source, receipt, tag: firstTag }] of channel.unacknowledged.entries()) {
        if (source !== queue || !(receipt instanceof HeldMessage || receipt instanceof HeldRun)) continue;
        this.#add(receipt.lane, receipt.offset + tag - firstTag, { channel, tag });
      }
    }
  }

  isHeld(lane: Lane, offset: number): boolean {
    const claim = this.#byLane.get(lane)?.get(offset);
    return claim !== undefined && 'channel' in claim;
  }

  /** False for a message that is on its way to the dead-letter exchange, or whose answer waits for a commit. */
  canRemove({ lane, offset }: Position): boolean {
    return lane.backlog.isReady(offset) || this.#byLane.get(lane)?.has(offset) === true;
  }

  canClear(lane: Lane): boolean {
    return lane.backlog.unacknowledgedCount <= (this.#byLane.get(lane)?.size ?? 0);
  }

  /** For different positions that `canRemove` allows. Nothing is dead-lettered. */
  remove(positions: readonly Position[]): void {
    const claims: Claim[] = [];
    for (const position of positions) {
      const claim = this.#byLane.get(position.lane)?.get(position.offset);
      if (claim) claims.push(claim);
      else position.lane.drop(position);
    }
    this.#end(claims);
  }

  /** Removes every claimed message of the lane. */
  clear(lane: Lane): void {
    this.#end([...(this.#byLane.get(lane)?.values() ?? [])]);
  }

  #end(claims: readonly Claim[]): void {
    const returned = new Set<Position>();
    for (const claim of claims) {
      if ('channel' in claim) claim.channel.withdraw(claim.tag);
      else returned.add(claim.returned);
    }
    const line = this.#queue.contents?.line;
    line?.returned?.drop(returned);
    line?.recheck();
  }

  #add(lane: Lane, offset: number, claim: Claim): void {
    this.#byLane.set(lane, (this.#byLane.get(lane) ?? new Map<number, Claim>()).set(offset, claim));
  }
}
