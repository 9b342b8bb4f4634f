import { connect } from 'node:net';
import { parseSettings, SETTINGS } from '../../src/config/settings.ts';
import { type Endpoints, launchBroker } from '../../src/start-broker.ts';
import type { Logger } from '../../storage/logger.ts';
import type { Bystander } from '../support/bystanders.ts';
import type { Dice } from './dice.ts';
import { accepts } from './feed.ts';
import type { FuzzTarget } from './target.ts';

/** A session may end in the middle of a frame, or on a request that parks. The client then just leaves. */
const PATIENCE_MS = 50;
const SESSIONS_PER_ROUND_TRIP = 20;
/** Sessions leave topics, queues and groups behind, which is no leak. */
const SESSIONS_PER_BROKER = 1000;
const SLOWNESS = 50;

interface Exchange {
  readonly request: Buffer;
  /** Bytes that come once the request has been served, and not before. */
  readonly answer: Buffer;
}

export interface LiveProtocol {
  readonly samples: readonly Buffer[];
  mutate(sample: Buffer, dice: Dice): Buffer;
  /** Most inputs are ones that this lets through, since the parser's own target covers the others. */
  readonly parser: FuzzTarget;
  /** As a URL. */
  address(endpoints: Endpoints): string;
  /** Valid frames that go before each input, to log in and to make what the input may refer to. */
  readonly opening: Exchange;
  /** A valid request that goes after it. */
  readonly closing: Exchange;
  /** Bytes with which the broker begins to close the connection, if it then waits for an answer. */
  readonly farewell?: Buffer;
  bystander(endpoints: Endpoints): Promise<Bystander>;
}

/** The broker logs a client's mistake as a warning, and only its own as an error. */
function errorCollector(errors: Error[]): Logger {
  const ignore = (): void => {};
  const error = (fields: object, message: string): void => {
    const cause = 'err' in fields ? fields.err : fields;
    errors.push(new Error(`the broker logged "${message}": ${cause}`, { cause }));
  };
  const logger: Logger = { debug: ignore, info: ignore, warn: ignore, error, child: () => logger };
  return logger;
}

/** Resolves to whether the connection outlived the input. */
function playSession(address: string, { opening, closing, farewell }: LiveProtocol, input: Buffer): Promise<boolean> {
  const { hostname, port } = new URL(address);
  const socket = connect({ host: hostname, port: Number(port), noDelay: true });
  let received = Buffer.alloc(0);
  let awaited = opening;
  socket.on('data', (chunk: Buffer) => {
    received = Buffer.concat([received.subarray(-awaited.answer.length), chunk]);
    if (farewell && received.includes(farewell)) return void socket.destroy();
    if (!received.includes(awaited.answer)) return;
    if (awaited === closing) return void socket.destroy();
    awaited = closing;
    socket.setTimeout(PATIENCE_MS, () => setImmediate(() => socket.destroy()));
    socket.write(Buffer.concat([input, closing.request]));
  });
  socket.on('error', () => {}).write(opening.request);
  return new Promise((resolve) => socket.on('close', () => resolve(received.includes(closing.answer))));
}

/** Sends mutated sessions to a broker in this process, which must log no error and go on serving a healthy client. */
export async function liveTarget(protocol: LiveProtocol): Promise<FuzzTarget> {
  const errors: Error[] = [];
  let sessions = 0;
  const start = async () => {
    const broker = await launchBroker(
      parseSettings(SETTINGS, { kafkaInitialRebalanceDelay: 0 }),
      errorCollector(errors),
    );
    return { broker, bystander: await protocol.bystander(broker.endpoints) };
  };
  let stage = await start();
  const checkHealth = async (): Promise<void> => {
    const echo = await stage.bystander.roundTrip(String(sessions));
    if (echo !== String(sessions)) throw new Error(`a healthy client sent ${sessions} and got ${echo}`);
  };
  const stop = async (): Promise<void> => {
    await checkHealth();
    await stage.bystander.close();
    await stage.broker.stop();
  };
  const throwLogged = (): void => {
    const [first] = errors.splice(0);
    if (first) throw first;
  };
  return {
    samples: protocol.samples,
    async mutate(sample, dice) {
      let input = protocol.mutate(sample, dice);
      for (let left = dice.pick([0, 10, 10, 10]); left > 0 && !(await accepts(protocol.parser, input)); left--) {
        input = protocol.mutate(sample, dice);
      }
      return input;
    },
    slowness: SLOWNESS,
    isStateful: true,
    async parse(input) {
      const survived = await playSession(protocol.address(stage.broker.endpoints), protocol, input);
      if (++sessions % SESSIONS_PER_ROUND_TRIP === 0) await checkHealth();
      if (sessions % SESSIONS_PER_BROKER === 0) stage = await stop().then(start);
      throwLogged();
      return survived;
    },
    isRefusal: () => false,
    close: () => stop().then(throwLogged),
  };
}
