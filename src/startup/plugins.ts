import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BrokerView, ProtocolHandler, RunningProtocol } from '../../protocols/handler.ts';
import type { ProtocolEntry, ProtocolFactory } from '../config/protocol-entries.ts';
import { importModule } from '../import-module.ts';
import { StartupError } from '../startup-error.ts';
import { viewForPlugin } from './plugin-view.ts';

/** A name is a key of `endpoints`, and a segment of the handler's keys in the metadata. */
const NAME = /^[a-z][a-z0-9-]{0,63}$/;

function failure(problem: string, cause: unknown): StartupError {
  return new StartupError(`${problem}: ${cause instanceof Error ? cause.message : String(cause)}`, { cause });
}

async function handlerFrom(path: string, options: unknown): Promise<ProtocolHandler> {
  if (!existsSync(path)) throw new StartupError(`the protocol module ${path} does not exist; give the path of a file`);
  const module = await importModule<{ default?: ProtocolFactory }>(pathToFileURL(path).href).catch((cause) => {
    throw failure(`cannot load the protocol module ${path}`, cause);
  });
  if (typeof module.default !== 'function') {
    throw new StartupError(`the protocol module ${path} must export by default a function that returns its handler`);
  }
  try {
    return await module.default(options ?? {});
  } catch (cause) {
    throw failure(`the protocol module ${path} could not make its handler`, cause);
  }
}

function checkMethods<T>(value: T, methods: readonly (keyof T & string)[], subject: string): void {
  const absent = methods.find((method) => typeof value?.[method] !== 'function');
  if (absent) throw new StartupError(`${subject} has no method ${absent}`);
}

/** The handler, with a failure to start put down to it by name. */
function explained(handler: ProtocolHandler): ProtocolHandler {
  const { name, borrowsInput } = handler;
  const start = async (broker: BrokerView): Promise<RunningProtocol> => {
    let running: RunningProtocol;
    try {
      running = await handler.start(viewForPlugin(broker, name));
    } catch (cause) {
      throw failure(`the protocol ${name} could not start`, cause);
    }
    checkMethods(running, ['accept', 'stop'], `what the protocol ${name} returned from start`);
    return running;
  };
  return { name, borrowsInput, endpoint: (authority, isEncrypted) => handler.endpoint(authority, isEncrypted), start };
}

/** Loads and checks the third-party protocols. None is started. */
export async function loadPlugins(
  entries: readonly ProtocolEntry[],
  ownEndpoints: readonly string[],
): Promise<[ProtocolHandler, port: number][]> {
  const plugins: [ProtocolHandler, number][] = [];
  for (const [index, entry] of entries.entries()) {
    const handler = 'handler' in entry ? entry.handler : await handlerFrom(resolve(entry.module), entry.options);
    const subject = 'handler' in entry ? `the handler of protocols[${index}]` : `the handler from ${entry.module}`;
    checkMethods(handler, ['endpoint', 'start'], subject);
    const { name } = handler;
    const naming = `${subject} is named ${JSON.stringify(name)}`;
    if (typeof name !== 'string' || !NAME.test(name)) {
      throw new StartupError(`${naming}; a name is a lower-case letter and up to 63 more letters, digits or dashes`);
    }
    if (ownEndpoints.includes(name)) throw new StartupError(`${naming}, which the broker uses itself; rename it`);
    if (plugins.some(([other]) => other.name === name)) throw new StartupError(`${naming}, as another is; rename one`);
    plugins.push([explained(handler), entry.port ?? 0]);
  }
  return plugins;
}
