import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { residentBytes } from '../../bench/meter.ts';
import type { HeadraceProcess } from '../support/headrace-process.ts';
import { ServerProcess } from '../support/server-process.ts';
import { MIB, type Scenario } from './scenario.ts';
import { CLIENT_PAIRS, type ClientPair } from './stalled-clients.ts';

const CONSUMER = fileURLToPath(new URL('./stalled-consumer.ts', import.meta.url));
const BODY = randomBytes(4096);
const STAGES = 4;
/** For garbage that waits to be collected, and for compiled code. */
const ALLOWANCE_BYTES = 128 * MIB;

async function play(name: string, pair: ClientPair, broker: HeadraceProcess, totalBytes: number): Promise<string> {
  const { endpoints } = broker;
  const args = ['--import', import.meta.resolve('tsx'), CONSUMER, name, JSON.stringify(endpoints)];
  const consumer = new ServerProcess('The consumer', process.execPath, args);
  try {
    await consumer.ready(async () => consumer.output.includes('subscribed'));
    await pair.produce(endpoints, BODY, 1);
    await consumer.ready(async () => consumer.output.includes('received'));
    consumer.pause();
    const residentMib: number[] = [];
    while (residentMib.length < STAGES) {
      await pair.produce(endpoints, BODY, Math.ceil(totalBytes / STAGES / BODY.length));
      residentMib.push(Math.round(residentBytes(broker.pid) / MIB));
    }
    return `${residentMib.join(', ')} MiB after each quarter of ${totalBytes / MIB} MiB`;
  } finally {
    await consumer.kill();
  }
}

/** A fast producer, and a consumer whose process is frozen, so that it stays connected and reads nothing. */
export function stalls(totalBytes: number): Scenario[] {
  return Object.entries(CLIENT_PAIRS).map(([name, pair]) => ({
    name: `stalled-${name}`,
    allowanceBytes: ALLOWANCE_BYTES,
    play: (broker) => play(name, pair, broker, totalBytes),
  }));
}
