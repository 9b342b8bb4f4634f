import { StartupError } from '../startup-error.ts';
import { testBrokerOn } from './test-broker.ts';
import type { AttachOptions, TestBroker, TestBrokerOptions } from './types.ts';

export type * from './types.ts';

/** Jest and Vitest mark their fake timers so. */
const hasFakeTimers = (): boolean => 'clock' in setTimeout || '_isMockFunction' in setTimeout;

/** Starts a broker under the test profile: on free loopback ports, and in memory unless `dataDir` is given. */
export async function startTestBroker({ childProcess, ...options }: TestBrokerOptions = {}): Promise<TestBroker> {
  if (childProcess) return testBrokerOn(await (await import('./links/child.ts')).startInChild(options));
  if (hasFakeTimers())
    throw new StartupError('fake timers would stop a broker in this process; add childProcess: true');
  return testBrokerOn(await (await import('./links/in-process.ts')).startInProcess(options));
}

/**
 * Takes control of a broker that runs with `--profile test`, such as that of `headrace exec`. `url` is its HTTP port, with
 * an administrator's login in it if one is needed.
 */
export async function attachTestBroker(
  url = process.env.HEADRACE_URL,
  options: AttachOptions = {},
): Promise<TestBroker> {
  return testBrokerOn((await import('./links/attached.ts')).attachOverHttp(url, options));
}
