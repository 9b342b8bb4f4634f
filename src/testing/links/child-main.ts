// The program of a broker in a child process. Its first message has the options, and every other a command.
import type { Link } from '../link.ts';
import type { FromChild, ToChild } from './child.ts';
import { startInProcess } from './in-process.ts';

/** An orphan must not hold its ports and its data directory for ever. */
const MAX_STOP_MS = 5000;

let started: Promise<Link> | undefined;

async function answer(request: ToChild): Promise<FromChild> {
  const { id } = request;
  if ('command' in request) return { id, answer: await (await started)?.send(request.command, request.body) };
  started = startInProcess(request.options);
  await started;
  return { id };
}

async function leave(): Promise<void> {
  setTimeout(() => process.exit(1), MAX_STOP_MS);
  const link = await started?.catch(() => undefined);
  await link?.close();
  process.exit(0);
}

process.on('message', async (request: ToChild) => {
  const reply = await answer(request).catch((error: Error) => ({ id: request.id, failure: error.message }));
  if (process.connected) process.send?.(reply, () => undefined);
});
process.on('disconnect', leave);
// The parent may have died while this loaded.
if (!process.connected) void leave();
// Its end of the log may be gone too.
process.stderr.on('error', () => undefined);
