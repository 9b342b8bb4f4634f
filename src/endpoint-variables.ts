import type { Endpoints } from './startup/broker-run.ts';

export type EndpointVariables = Readonly<Record<'KAFKA_BROKERS' | 'AMQP_URL' | 'PULSAR_URL' | 'HEADRACE_URL', string>>;

/** How a program under test is told where its broker is. */
export function variablesOf({ kafka, amqp, native, http }: Endpoints): EndpointVariables {
  return { KAFKA_BROKERS: kafka, AMQP_URL: amqp, PULSAR_URL: native, HEADRACE_URL: http };
}
