import type { Reply } from './types.ts';

/** Requests that wait for the group, at most one for each member. */
export class ParkedReplies<Result> {
  readonly #replies = new Map<string, Reply<Result>>();

  get size(): number {
    return this.#replies.size;
  }

  memberIds(): string[] {
    return [...this.#replies.keys()];
  }

  get(memberId: string): Reply<Result> | undefined {
    return this.#replies.get(memberId);
  }

  has(memberId: string): boolean {
    return this.#replies.has(memberId);
  }

  /** An earlier request of the member gets `superseded`. Left unanswered it would block its connection for good. */
  park(memberId: string, reply: Reply<Result>, superseded: Result): void {
    this.answer(memberId, superseded);
    this.#replies.set(memberId, reply);
  }

  /** Does nothing if the member is not waiting. */
  answer(memberId: string, result: Result): void {
    const reply = this.#replies.get(memberId);
    this.#replies.delete(memberId);
    reply?.(result);
  }
}
