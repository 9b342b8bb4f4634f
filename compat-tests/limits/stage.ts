import type { BrokerView } from '../../protocols/handler.ts';
import { parseSettings, SETTINGS } from '../../src/config/settings.ts';
import type { BrokerOptions } from '../../src/index.ts';
import { type Endpoints, launchBroker } from '../../src/start-broker.ts';
import { type LogLine, recordingLogger } from '../../storage/test-support/recording-logger.ts';

export interface Stage {
  readonly endpoints: Endpoints;
  readonly view: BrokerView;
  readonly lines: LogLine[];
  stop(): Promise<void>;
}

/** A broker in this process, whose log a test can read. A plug-in that serves nothing hands over the broker's view. */
export async function startStage(options: BrokerOptions): Promise<Stage> {
  const logger = recordingLogger();
  let view: BrokerView | undefined;
  const handler = {
    name: 'window',
    endpoint: String,
    async start(broker: BrokerView) {
      view = broker;
      return { accept() {}, async stop() {} };
    },
  };
  const broker = await launchBroker(parseSettings(SETTINGS, { ...options, protocols: [{ handler }] }), logger);
  return { endpoints: broker.endpoints, view: view as BrokerView, lines: logger.lines, stop: broker.stop };
}
