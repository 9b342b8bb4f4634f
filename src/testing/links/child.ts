import { fork } from 'node:child_process';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import type { BrokerOptions } from '../../config/broker-options.ts';
import { StartupError } from '../../startup-error.ts';
import { type Link, testBrokerError } from '../link.ts';
import type { Answer } from '../wire.ts';

export type ToChild =
  | { readonly id: number; readonly options: BrokerOptions }
  | { readonly id: number; readonly command: string; readonly body: string };

export type FromChild = { readonly id: number; readonly answer?: Answer; readonly failure?: string };

/** The test runner's own flags and loaders are not the broker's, and may even fake its timers. */
function programOfChild(): { path: string; execArgv: string[] } {
  const url = import.meta.url;
  const isSource = url.endsWith('.ts');
  const path = fileURLToPath(new URL(isSource ? './child-main.ts' : './child-main.js', url));
  return { path, execArgv: isSource ? ['--import', pathToFileURL(createRequire(url).resolve('tsx')).href] : [] };
}

/** Starts a broker in a process that ends when its channel to this one closes, as it does even if this one is killed. */
export async function startInChild(options: BrokerOptions): Promise<Link> {
  if (options.protocols?.some((entry) => 'handler' in entry)) {
    throw new StartupError('a handler cannot be passed to a child process; name its module instead');
  }
  const { path, execArgv } = programOfChild();
  const env = { ...process.env, NODE_OPTIONS: undefined };
  const child = fork(path, { execArgv, env, stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const waiting = new Map<number, Deferred<FromChild>>();
  const ended = deferred<string>();
  let lastId = 0;
  child.on('error', (error) => ended.resolve(error.message));
  child.on('exit', (code, signal) => ended.resolve(signal ?? `exit code ${code}`));
  child.on('message', (reply: FromChild) => waiting.get(reply.id)?.resolve(reply));
  const gone = (cause: string): Error => testBrokerError('stopped', `the broker's process has ended (${cause})`);
  void ended.promise.then((cause) => {
    for (const reply of waiting.values()) reply.reject(gone(cause));
  });

  const ask = async (request: { options: BrokerOptions } | { command: string; body: string }): Promise<FromChild> => {
    if (!child.connected) throw gone(await ended.promise);
    const id = ++lastId;
    const reply = deferred<FromChild>();
    // If it cannot be sent the process is ending, and that is reported.
    child.send({ id, ...request } satisfies ToChild, () => undefined);
    waiting.set(id, reply);
    return reply.promise.finally(() => waiting.delete(id));
  };
  const close = async (): Promise<void> => {
    if (child.connected) child.disconnect();
    await ended.promise;
  };

  try {
    const { failure } = await ask({ options });
    if (failure !== undefined) throw new StartupError(failure);
  } catch (error) {
    await close();
    throw error;
  }
  return {
    async send(command, body) {
      const { answer, failure } = await ask({ command, body });
      if (!answer) throw new Error(failure);
      return answer;
    },
    close,
  };
}
