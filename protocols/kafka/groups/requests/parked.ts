import type { RequestContext } from '../../request-handler.ts';
import type { Reply } from '../classic/types.ts';

/**
 * Waits for the group's reply, or gives `onClose` once the connection is ending. Only the wait ends: as in Kafka, the
 * member keeps its place until its session does.
 */
export async function awaitReply<Result>(
  context: RequestContext,
  onClose: Result,
  ask: (reply: Reply<Result>) => void,
): Promise<Result> {
  let withdraw: (() => void) | undefined;
  try {
    return await new Promise<Result>((reply) => {
      ask(reply);
      withdraw = context.onClose(() => reply(onClose));
    });
  } finally {
    withdraw?.();
  }
}
