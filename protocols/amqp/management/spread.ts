import { text } from 'node:stream/consumers';
import { HttpError, type HttpResponse } from '../../http.ts';
import type { Call } from './call.ts';
import { found } from './errors.ts';
import { listing, type Row } from './listing.ts';
import type { Handling } from './route.ts';

// Ways to answer a request that may concern the virtual hosts of several brokers. The functions that they are given run
// on each of those brokers, with a call that sees only its share.

export function listOf(rows: (call: Call) => Row[]): Handling {
  return { rows, handle: async (call) => listing(call, await call.rows()) };
}

/** A part is JSON, and making it twice must do no harm. */
export function merged<Part>(
  part: (call: Call) => Part | Promise<Part>,
  merge: (call: Call, parts: Part[]) => HttpResponse,
): Handling {
  return {
    part,
    handle: async (call) => merge(call, await (call.delegation?.parts<Part>() ?? Promise.all([part(call)]))),
  };
}

/** For a path that names something small, which is on one broker and not found on the others. */
export function wherever(handle: Handling['handle']): Handling {
  const part = async (call: Call): Promise<HttpResponse | undefined> => {
    try {
      const { body, ...head } = await handle(call);
      return { ...head, body: typeof body === 'object' ? await text(body as AsyncIterable<string>) : body };
    } catch (error) {
      if (error instanceof HttpError && error.status === 404) return undefined;
      throw error;
    }
  };
  return merged(part, (_, answers) => found(answers.find((answer) => answer !== undefined)));
}
