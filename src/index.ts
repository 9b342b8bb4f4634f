export type { BrokerOptions } from './config/broker-options.ts';
export { type Broker, type Endpoints, startBroker } from './start-broker.ts';
export { StartupError } from './startup-error.ts';
