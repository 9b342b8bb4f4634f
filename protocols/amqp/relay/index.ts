export { RelayedClients } from './relayed-clients.ts';
export { Relays } from './relays.ts';
