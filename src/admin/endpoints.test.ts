import t from 'tap';
import { authorityOf } from '../network/addresses.ts';
import { endpointsOf } from './endpoints.ts';

t.test('a broker that listens on every address gives the host that the client used', async (t) => {
  const self = { id: 1 };
  const broker = { listeners: [{ protocol: 'kafka', port: 9092 }], ownership: { self } };
  const endpointOf = (_, address) => authorityOf(address);
  const seenFrom = (host) => endpointsOf({ broker, endpointOf, request: { header: () => host } }, self).kafka;
  t.equal(seenFrom('mq.example.com:15672'), 'mq.example.com:9092');
  t.equal(seenFrom('[::1]:15672'), '[::1]:9092');
  t.equal(seenFrom(undefined), '127.0.0.1:9092');
});
