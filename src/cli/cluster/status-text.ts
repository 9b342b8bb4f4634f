import { paragraphs, type Row, table } from '../output/table.ts';
import type { ClusterStatus } from './status.ts';

const SHOWN_LEDGERS = 20;
const SHOWN_PROTOCOLS = ['kafka', 'amqp', 'native', 'http'];

/** Such as `0-3,7`, from numbers in rising order. */
function ranges(numbers: readonly number[]): string {
  const firsts = numbers.filter((number, index) => numbers[index - 1] !== number - 1);
  const lasts = numbers.filter((number, index) => numbers[index + 1] !== number + 1);
  return firsts.map((first, index) => (first === lasts[index] ? first : `${first}-${lasts[index]}`)).join(',');
}

function brokerTable({ brokers }: ClusterStatus): string {
  const rows = brokers.map(({ id, state, version, startedAt, addresses }) => {
    const shown = SHOWN_PROTOCOLS.map((protocol) => addresses[protocol] ?? '-');
    return [id, state, version, startedAt.replace(/\.\d+/, ''), ...shown];
  });
  return table(['BROKER', 'STATE', 'VERSION', 'STARTED', ...SHOWN_PROTOCOLS.map((name) => name.toUpperCase())], rows);
}

function ownerTable({ bundles }: ClusterStatus): string {
  const ownerIds = [...new Set(bundles.map(({ brokerId }) => brokerId))].sort((a, b) => (a ?? 0) - (b ?? 0));
  const rows = ownerIds.map((id) => {
    const owned = bundles.filter(({ brokerId }) => brokerId === id).map(({ bundle }) => bundle);
    return [id ?? 'none', owned.length, ranges(owned)];
  });
  return table(['OWNER', 'COUNT', 'BUNDLES'], rows);
}

function ledgerTable({ underReplicatedLedgers: ledgers }: ClusterStatus): string {
  const rows: Row[] = ledgers.slice(0, SHOWN_LEDGERS).map(({ id, missing }) => [id, missing.join(', ')]);
  if (ledgers.length > SHOWN_LEDGERS) rows.push(['...', '--json lists more']);
  return table(['UNDER-REPLICATED LEDGER', 'MISSING FROM'], rows);
}

export function statusText(status: ClusterStatus): string {
  const bookies = status.bookies.map(({ id, state }) => [id, state]);
  const sections = [
    `Cluster ${status.clusterId}`,
    brokerTable(status),
    ownerTable(status),
    table(['BOOKIE', 'STATE'], bookies),
    ledgerTable(status),
    status.problems.join('\n') || 'Every bundle has an owner, and no ledger is marked as under-replicated.',
  ];
  return `${paragraphs(...sections)}\n`;
}
