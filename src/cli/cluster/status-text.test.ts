import t from 'tap';
import type { ClusterStatus } from './status.ts';
import { statusText } from './status-text.ts';

const addresses = { kafka: 'a:9092', amqp: 'a:5672', native: 'a:6650', http: 'a:15672', peer: 'a:7650' };
const broker = { state: 'serving', version: '0.1.0', startedAt: '2026-01-02T03:04:05.678Z', addresses } as const;
const STATUS: ClusterStatus = {
  clusterId: 'example',
  brokers: [
    { ...broker, id: 9, state: 'leaving' },
    { ...broker, id: 10 },
  ],
  bundles: [10, 10, 10, 9, 10, null, 9, 9].map((brokerId, bundle) => ({ bundle, brokerId, epoch: brokerId && 0 })),
  bookies: [
    { id: 'bookie-1:3181', state: 'writable' },
    { id: 'b2:3181', state: 'lost' },
  ],
  underReplicatedLedgers: [{ id: 17, missing: ['b2:3181'] }],
  hasMoreUnderReplicatedLedgers: false,
  problems: ['One.', 'Two.'],
};

t.test('a status is shown as tables, with bundles in ranges and the problems last', async (t) => {
  t.strictSame(statusText(STATUS).split('\n'), [
    'Cluster example',
    '',
    'BROKER  STATE    VERSION  STARTED               KAFKA   AMQP    NATIVE  HTTP',
    '9       leaving  0.1.0    2026-01-02T03:04:05Z  a:9092  a:5672  a:6650  a:15672',
    '10      serving  0.1.0    2026-01-02T03:04:05Z  a:9092  a:5672  a:6650  a:15672',
    '',
    'OWNER  COUNT  BUNDLES',
    'none   1      5',
    '9      3      3,6-7',
    '10     4      0-2,4',
    '',
    'BOOKIE         STATE',
    'bookie-1:3181  writable',
    'b2:3181        lost',
    '',
    'UNDER-REPLICATED LEDGER  MISSING FROM',
    '17                       b2:3181',
    '',
    'One.',
    'Two.',
    '',
  ]);
});

t.test('a long list of ledgers is cut, and says so', async (t) => {
  const underReplicatedLedgers = Array.from({ length: 500 }, (_, id) => ({ id, missing: ['b2:3181'] }));
  t.match(statusText({ ...STATUS, underReplicatedLedgers }), /^19 +b2:3181\n\.\.\. +--json lists more\n\n/m);
});
