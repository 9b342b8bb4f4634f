import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { Worker, type WorkerOptions } from 'node:worker_threads';

/** Starts the module `name`, given without an extension, that lies beside the caller's. */
export function startWorker(callerUrl: string, name: string, options: WorkerOptions = {}): Worker {
  if (!callerUrl.endsWith('.ts')) return new Worker(new URL(`./${name}.js`, callerUrl), { ...options, execArgv: [] });
  // From the sources. A thread does not inherit the loader that runs them.
  // Its CommonJS entry, which is all that `require` can find, cannot register it.
  const loader = new URL('index.mjs', pathToFileURL(createRequire(callerUrl).resolve('tsx/esm/api')));
  const program = new URL(`./${name}.ts`, callerUrl);
  const script = `import(${JSON.stringify(loader)}).then((tsx) => tsx.register() && import(${JSON.stringify(program)}))`;
  return new Worker(script, { ...options, execArgv: [], eval: true });
}
