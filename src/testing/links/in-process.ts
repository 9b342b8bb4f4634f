import { HttpError } from '../../../protocols/http.ts';
import type { BrokerOptions } from '../../config/broker-options.ts';
import { parseSettings, SETTINGS } from '../../config/settings.ts';
import { createLogger } from '../../logging.ts';
import { openPremises } from '../../startup/premises.ts';
import { StartupError } from '../../startup-error.ts';
import type { Link } from '../link.ts';
import { TestRig } from '../server/test-rig.ts';

/** Starts a broker in this process. Its commands skip the HTTP port, so they need no login and no certificate. */
export async function startInProcess(options: BrokerOptions): Promise<Link> {
  // Tests cause refusals on purpose, and a warning for each would bury their own output.
  const settings = parseSettings(SETTINGS, { ...options, logLevel: options.logLevel ?? 'error', profile: 'test' });
  if (options.profile === 'default')
    throw new StartupError('a test broker has the test profile; use startBroker for another');
  const rig = await TestRig.start(await openPremises(settings, createLogger(settings.logLevel, process.stderr)));
  return {
    async send(command, body) {
      try {
        return { status: 200, body: JSON.stringify(await (await rig.control()).run(command, body)) };
      } catch (error) {
        if (!(error instanceof HttpError)) throw error;
        return { status: error.status, body: JSON.stringify({ error: error.code, reason: error.message }) };
      }
    },
    close: rig.stop,
  };
}
