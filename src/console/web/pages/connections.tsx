import type { VNode } from 'preact';
import type { Connection } from '../../../admin/types.ts';
import { Dialog, Opener } from '../components/dialog.tsx';
import { Card, Page, Protocol } from '../components/layout.tsx';
import { Pager, SearchBox, useListQuery } from '../components/list-controls.tsx';
import { Badge, Empty, Gaps, Loaded } from '../components/states.tsx';
import { Amount, type Column, Table } from '../components/table.tsx';
import { api } from '../state/api.ts';
import { useResource } from '../state/resource.ts';
import { moment, plural, protocolName, size } from '../text/format.ts';

function Close({ connection: { id, protocol, address, client } }: { connection: Connection }): VNode {
  const act = async (): Promise<string> => {
    await api.closeConnection(id);
    return `Closed the connection from ${address}.`;
  };
  return (
    <Dialog title="Close this connection?" verb="Close" isDestructive act={act}>
      <p>
        The {protocolName(protocol)} client {client && <b>{client}</b>} at <b>{address}</b> is cut off, and may connect
        again. What it has not acknowledged is delivered again.
        {protocol === 'amqp' && ' Its exclusive queues are deleted, with their messages.'}
      </p>
    </Dialog>
  );
}

const COLUMNS: Column<Connection>[] = [
  {
    title: 'Client',
    sort: 'client',
    cell: ({ client, virtualHost }) => (
      <div class="named">
        {client ?? <span class="faint">No name</span>}{' '}
        {virtualHost && virtualHost !== '/' && <small>in {virtualHost}</small>}
      </div>
    ),
  },
  { title: 'Protocol', sort: 'protocol', cell: ({ protocol }) => <Protocol protocol={protocol} /> },
  {
    title: 'Address',
    sort: 'address',
    cell: ({ address, isEncrypted }) => (
      <>
        {address} {isEncrypted && <Badge tone="good">TLS</Badge>}
      </>
    ),
  },
  { title: 'User', sort: 'user', isMinor: true, cell: ({ user }) => user ?? <span class="faint">–</span> },
  {
    title: 'Since',
    sort: '-connectedAtMs',
    isNumber: true,
    isMinor: true,
    cell: ({ connectedAtMs }) => moment(connectedAtMs),
  },
  {
    title: 'Bytes in',
    sort: '-bytesIn',
    isNumber: true,
    isMinor: true,
    cell: ({ bytesIn }) => <Amount value={bytesIn} format={size} />,
  },
  {
    title: 'Bytes out',
    sort: '-bytesOut',
    isNumber: true,
    isMinor: true,
    cell: ({ bytesOut }) => <Amount value={bytesOut} format={size} />,
  },
  {
    title: 'Action',
    isNumber: true,
    cell: (connection) => (
      <Opener label={`Close ${connection.address}`} dialog={() => <Close connection={connection} />}>
        Close
      </Opener>
    ),
  },
];

export function ConnectionsPage(): VNode {
  const query = useListQuery('connectedAtMs', 'desc');
  const connections = useResource((signal) => api.withSignal(signal).connections(query), query);
  return (
    <Page title="Connections" about="The clients of every protocol, on every broker">
      <Gaps problems={connections.value?.problems ?? []} />
      <Card>
        <div class="toolbar">
          <SearchBox label="Search connections" />
          <small>{connections.value && plural(connections.value.total, 'connection')}</small>
        </div>
        <Loaded from={connections}>
          {({ items, total }) => (
            <>
              {items.length > 0 && (
                <Table label="Connections" columns={COLUMNS} rows={items} keyOf={({ id }) => id} sorting={query} />
              )}
              {total === 0 && query.search && <Empty icon="search" title="No connection matches" />}
              {total === 0 && !query.search && <Empty title="No client is connected" />}
              <Pager offset={query.offset} total={total} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
