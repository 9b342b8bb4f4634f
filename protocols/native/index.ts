import type { BrokerView, ProtocolHandler, RunningProtocol } from '../handler.ts';
import { Connection, type Service } from './connection/connection.ts';
import type { Session } from './connection/session.ts';
import { type AutoSplit, startConsumers } from './consumers/index.ts';
import type { NativeContext } from './context.ts';
import { offerSubscriptions } from './operations/index.ts';
import { Producers } from './producers/index.ts';
import { discoveryHandlers } from './requests/discovery.ts';
import { schemaHandlers } from './requests/schemas.ts';
import { unsupportedHandlers } from './requests/unsupported.ts';
import { SchemaRegistry } from './topics/schema-registry.ts';
import { TopicResolver } from './topics/topic-resolver.ts';

export interface NativeOptions {
  /** Whether a topic is created when a client first names it. */
  readonly autoCreateTopics: boolean;
  /** For producers that do not say. Off by default. */
  readonly deduplication?: boolean;
  readonly keySplit?: AutoSplit;
}

async function start(broker: BrokerView, options: NativeOptions): Promise<RunningProtocol> {
  const resolver = new TopicResolver(broker, options.autoCreateTopics);
  const context: NativeContext = { broker, resolver, schemas: await SchemaRegistry.open(broker) };
  const producers = new Producers(context, options.deduplication ?? false);
  const consumers = startConsumers(context, options.keySplit);

  offerSubscriptions(broker, consumers.table);
  const testProfile =
    broker.interceptor && new (await import('./test-profile/index.ts')).TestProfile(context, broker.interceptor);
  const serve = (session: Session): Service => {
    const ownProducers = producers.connect(session);
    const ownConsumers = consumers.connect(session);
    return {
      handlers: {
        ping: () => session.send({ type: 'pong' }),
        pong: () => undefined,
        ...discoveryHandlers(context, session),
        ...schemaHandlers(context, session),
        ...ownProducers.handlers,
        ...ownConsumers.handlers,
        ...unsupportedHandlers,
      },
      resume: () => ownConsumers.resume(),
      review() {
        ownProducers.review();
        ownConsumers.review();
      },
      close() {
        ownProducers.close();
        ownConsumers.close();
      },
    };
  };

  const stopTenancy = broker.ownership.addTenant({
    async release(bundle) {
      // That of the producers never fails.
      const sent = producers.release(bundle);
      await consumers.release(bundle).finally(() => sent);
    },
    costOfMoving: (bundle) => producers.countIn(bundle) + consumers.countIn(bundle),
  });

  const connections = new Set<Connection>();
  const review = (): void => {
    for (const connection of connections) connection.review();
  };
  const unwatch = [broker.access.onChanged(review), broker.tokens.onRevoked(review)];
  return {
    accept(client) {
      const connection: Connection = new Connection(
        client,
        broker,
        serve,
        () => connections.delete(connection),
        testProfile?.linkFor(client.socket),
      );
      connections.add(connection);
    },
    ...(testProfile && { testControls: async () => testProfile }),
    async stop() {
      stopTenancy();
      for (const stop of unwatch) stop();
      resolver.owners.stop();
      await Promise.all([...connections].map((connection) => connection.stop()));
      await Promise.all([producers.stop(), consumers.stop(), context.schemas.stop()]);
    },
  };
}

/** Apache Pulsar's binary protocol. */
export function nativeProtocol(options: NativeOptions): ProtocolHandler {
  return {
    name: 'native',
    endpoint: (authority, isEncrypted) => `${isEncrypted ? 'pulsar+ssl' : 'pulsar'}://${authority}`,
    start: (broker) => start(broker, options),
  };
}
