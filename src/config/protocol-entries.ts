import type { ProtocolHandler } from '../../protocols/handler.ts';
import * as types from './value-types.ts';

/** What a plug-in's module exports by default. */
export type ProtocolFactory<Options = unknown> = (options: Options) => ProtocolHandler | Promise<ProtocolHandler>;

/** A third-party protocol. Without a port it gets a free one. */
export type ProtocolEntry =
  | { readonly handler: ProtocolHandler; readonly port?: number }
  | { readonly module: string; readonly port?: number; readonly options?: unknown };

function parseEntry(value: unknown): ProtocolEntry | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const { handler, module, options, port: givenPort, ...unknown } = value as Record<string, unknown>;
  const port = types.integer(0, 65535).parse(givenPort ?? 0);
  if (port === undefined || Object.keys(unknown).length > 0) return undefined;
  // Its members are checked when it is loaded, as are those of a handler from a module.
  if (handler) return (module ?? options) === undefined ? { handler: handler as ProtocolHandler, port } : undefined;
  const path = types.path.parse(module);
  return path === undefined ? undefined : { module: path, port, options };
}

export const protocolEntries: types.ValueType<ProtocolEntry[]> = types.listOf({
  expected: '{ module, port, options } or { handler, port }, with a port from 0 to 65535',
  parse: parseEntry,
});
