import { parseSettings, SETTINGS } from '../../../src/config/settings.ts';
import { ProtocolListener } from '../../../src/network/protocol-listener.ts';
import { openCore } from '../../../src/startup/open-core.ts';
import { Teardown } from '../../../storage/teardown.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import type { RunningProtocol } from '../../handler.ts';
import { kafkaProtocol } from '../index.ts';

/** The real broker with Kafka as its only protocol. A test can see its log lines, and reach or alter its view. */
export async function startKafkaBroker(options = {}, overrides = {}) {
  const settings = parseSettings(SETTINGS, options);
  const logger = recordingLogger();
  const teardown = new Teardown();
  const { view } = await openCore(settings, logger, teardown);
  Object.assign(view, overrides);
  const kafka = kafkaProtocol({ autoCreateTopics: settings.autoCreateTopics, initialRebalanceDelayMs: 0 });
  let running: RunningProtocol | undefined;
  const start = async () => {
    running = await kafka.start(view);
    return running;
  };
  const handler = { ...kafka, start };
  const listener = new ProtocolListener(handler, { host: '127.0.0.1', port: 0, maxConnections: 100, logger });
  teardown.add(() => listener.stop());
  await listener.bind();
  await listener.start(view);
  return { endpoint: `127.0.0.1:${listener.port}`, view, running, lines: logger.lines, stop: () => teardown.run() };
}
