import { amqpProtocol } from '../../protocols/amqp/index.ts';
import type { ProtocolHandler } from '../../protocols/handler.ts';
import { kafkaProtocol } from '../../protocols/kafka/index.ts';
import { nativeProtocol } from '../../protocols/native/index.ts';
import type { BrokerSettings } from '../config/settings.ts';

/** Kafka's `group.initial.rebalance.delay.ms`. */
const INITIAL_REBALANCE_DELAY_MS = 3000;

export function builtInProtocols(settings: BrokerSettings): [handler: ProtocolHandler, port: number][] {
  const kafka = kafkaProtocol({
    autoCreateTopics: settings.autoCreateTopics,
    initialRebalanceDelayMs:
      settings.kafkaInitialRebalanceDelay ?? (settings.profile === 'test' ? 0 : INITIAL_REBALANCE_DELAY_MS),
  });
  const amqp = amqpProtocol({
    virtualHosts: settings.amqpVirtualHosts ?? [],
    product: settings.amqpProduct,
    maxBodyBytes: settings.amqpMaxMessageSize,
    maxChannels: settings.amqpMaxChannels,
    consumerTimeoutMs: settings.amqpConsumerTimeout,
  });
  return [
    [kafka, settings.kafkaPort],
    [amqp, settings.amqpPort],
    [
      nativeProtocol({
        autoCreateTopics: settings.autoCreateTopics,
        deduplication: settings.nativeDeduplication,
        keySplit: settings.nativeKeySplit,
      }),
      settings.nativePort,
    ],
  ];
}
