import { once } from 'node:events';
import { type ConnectionOptions, connect, type TLSSocket } from 'node:tls';
import type { Test } from 'tap';
import { writeTestTls } from '../../../../compat-tests/support/certificates.ts';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import type { ProtocolHandler } from '../../../../protocols/handler.ts';
import { recordingLogger } from '../../../../storage/test-support/recording-logger.ts';
import type { BrokerOptions } from '../../../config/broker-options.ts';
import { parseSettings, SETTINGS } from '../../../config/settings.ts';
import { launchBroker } from '../../../start-broker.ts';

/** Tells each client what the broker knows of it, in a line of JSON, and then echoes. */
const mirror: ProtocolHandler = {
  name: 'mirror',
  endpoint: (authority, isEncrypted) => `${isEncrypted ? 'tls' : 'tcp'}://${authority}`,
  start: async () => ({
    accept({ socket, certifiedName, encryption }) {
      socket.write(`${JSON.stringify({ certifiedName, encryption })}\n`);
      socket.pipe(socket);
    },
    http: {
      prefix: '/mirror',
      handle: async ({ certifiedName, isEncrypted }) => ({
        status: 200,
        body: JSON.stringify({ certifiedName, isEncrypted }),
      }),
    },
    stop: async () => {},
  }),
};

export function addressOf(endpoint: string): { host: string; port: number } {
  return { host: '127.0.0.1', port: Number(endpoint.split(':').at(-1)) };
}

/** Resolves once the broker's plug-in has spoken, and fails if the connection ends before that. */
export async function greet(
  endpoint: string,
  options: ConnectionOptions,
): Promise<{ socket: TLSSocket; seen: object }> {
  const socket = connect({ ...addressOf(endpoint), ...options });
  const [line] = await Promise.race([once(socket, 'data'), once(socket, 'close')]);
  if (!Buffer.isBuffer(line)) throw new Error('the broker hung up');
  return { socket: socket.on('error', () => {}), seen: JSON.parse(line.toString()) };
}

/** A broker with TLS and the plug-in `mirror`, whose log a test can wait on. */
export async function startTlsBroker(t: Test, options: BrokerOptions = {}, tls = writeTestTls(t.testdir())) {
  const logger = recordingLogger();
  const settings = parseSettings(SETTINGS, { ...tls.options, protocols: [{ handler: mirror }], ...options });
  const broker = await launchBroker(settings, logger);
  t.teardown(() => broker.stop());
  /** Takes the line out of the log. */
  const logged = async (pattern: RegExp) => {
    const matches = ({ message, fields }): boolean => pattern.test(`${message}: ${fields.reason}`);
    const line = await eventually(() => logger.lines.find(matches), `a log line like ${pattern}`);
    logger.lines.splice(logger.lines.indexOf(line), 1);
    return line;
  };
  return { ...broker, ...tls, ca: tls.authority.cert, lines: logger.lines, logged };
}
