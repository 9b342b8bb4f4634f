import type { BrokerView } from '../../handler.ts';
import { type FieldTable, type FieldValue, textField } from '../wire/field-value.ts';

/** Clients that see the product `RabbitMQ` choose their behaviour by the version, so it must be one of RabbitMQ's. */
const RABBITMQ_VERSION = '4.2.0';

const CAPABILITIES = [
  'publisher_confirms',
  'exchange_exchange_bindings',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'consumer_priorities',
  'authentication_failure_close',
  'per_consumer_qos',
  'direct_reply_to',
];

export function serverProperties(product: string, broker: BrokerView): FieldTable {
  const capabilities = new Map<string, FieldValue>(CAPABILITIES.map((name) => [name, { type: 't', value: true }]));
  return new Map<string, FieldValue>([
    ['capabilities', { type: 'F', value: capabilities }],
    ['cluster_name', textField(broker.ownership.clusterId)],
    ['copyright', textField('Licensed under the Apache License, Version 2.0')],
    ['information', textField(`Headrace ${broker.version}`)],
    ['platform', textField(`Node.js ${process.versions.node}`)],
    ['product', textField(product)],
    ['version', textField(product === 'RabbitMQ' ? RABBITMQ_VERSION : broker.version)],
  ]);
}

export function hasCapability(clientProperties: FieldTable, name: string): boolean {
  const capabilities = clientProperties.get('capabilities');
  return capabilities?.type === 'F' && capabilities.value.get(name)?.value === true;
}
