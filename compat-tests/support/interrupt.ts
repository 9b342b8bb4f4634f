/**
 * Turns SIGINT and SIGTERM into an abort signal, so that a script can stop its servers and remove their data first.
 * Repeats are absorbed: under npm one Ctrl-C arrives twice, from the terminal and forwarded.
 */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => controller.abort());
  return controller.signal;
}
