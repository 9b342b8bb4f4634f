import type { VNode } from 'preact';
import type { BacklogDetail, BacklogId, Message } from '../../../admin/types.ts';
import { ConfigureForwarder, ConfigureQueue } from '../actions/configure.tsx';
import { DeleteBacklog, PurgeBacklog } from '../actions/destroy.tsx';
import { MoveCursor } from '../actions/move.tsx';
import { Publish } from '../actions/publish.tsx';
import { Replay, Skip } from '../actions/skip-and-replay.tsx';
import { HealthBadge, Kind } from '../components/backlog-table.tsx';
import { Opener } from '../components/dialog.tsx';
import { Card, Facts, factsOf, Page, Stats, Tabs, useTabs } from '../components/layout.tsx';
import { Loaded, Notice } from '../components/states.tsx';
import { MessageBrowser } from '../messages/browser.tsx';
import { api } from '../state/api.ts';
import { useBacklog, type Watched } from '../state/backlogs.ts';
import { linkTo, linkWith } from '../state/route.ts';
import { count, duration, plural, sentence, shownName, size } from '../text/format.ts';
import { Consumers, Positions } from './backlog-tables.tsx';

const CONFIGURATIONS = new Map([
  ['queue', ConfigureQueue],
  ['forwarder', ConfigureForwarder],
]);

function Actions({ backlog }: { backlog: BacklogDetail }): VNode {
  const may = (action: BacklogDetail['actions'][number]): boolean => backlog.actions.includes(action);
  const Configure = may('configure') && CONFIGURATIONS.get(backlog.kind);
  return (
    <>
      {backlog.kind === 'queue' && <Opener dialog={() => <Publish target={backlog} />}>Publish</Opener>}
      {may('seek') && <Opener dialog={() => <MoveCursor backlog={backlog} />}>Move</Opener>}
      {Configure && <Opener dialog={() => <Configure backlog={backlog} />}>Configure</Opener>}
      {may('purge') && (
        <Opener look="danger" dialog={() => <PurgeBacklog backlog={backlog} />}>
          Purge
        </Opener>
      )}
      {may('delete') && (
        <Opener look="danger" dialog={() => <DeleteBacklog backlog={backlog} />}>
          Delete
        </Opener>
      )}
    </>
  );
}

function Diagnosis({ backlog }: { backlog: Watched<BacklogDetail> }): VNode | null {
  const { health, positions, seconds, attributes } = backlog;
  // A forwarder knows why it waits.
  if (typeof attributes.reason === 'string') return <Notice tone="warn">{sentence(attributes.reason)}</Notice>;
  if (health.state !== 'stuck') {
    const delayed = positions.filter(({ isDelayed }) => isDelayed).length;
    if (delayed === 0) return null;
    return (
      <Notice tone="plain">
        In {plural(delayed, 'partition')} the next message waits for the delivery time that its producer set. That does
        not hold up those after it.
      </Notice>
    );
  }
  const [first, ...others] = health.stuckPositions
    .flatMap((index) => positions[index] ?? [])
    .sort((a, b) => b.seconds - a.seconds);
  if (!first)
    return (
      <Notice tone="warn">
        It has consumers, but its oldest message has waited {duration(seconds)} and is not moving.
      </Notice>
    );
  return (
    <Notice tone="warn">
      Not moving in{' '}
      <a href={linkWith({ tab: undefined, after: undefined, topic: first.topic, partition: first.partition })}>
        partition {first.partition} of {first.topic}
      </a>
      , whose next message has waited {duration(first.seconds)}
      {others.length > 0 && `, nor in ${plural(others.length, 'other partition')}`}.
    </Notice>
  );
}

function Messages({ backlog }: { backlog: BacklogDetail }): VNode {
  const [maySkip, mayReplay] = [backlog.actions.includes('skip'), backlog.actions.includes('replay')];
  const actionsFor = (messages: readonly Message[], which: string): VNode => (
    <>
      {mayReplay && messages.some(({ deadLetter }) => deadLetter) && (
        <Opener look="primary" dialog={() => <Replay backlog={backlog} messages={messages} />}>
          Replay {which}
        </Opener>
      )}
      {maySkip && (
        <Opener look="danger" dialog={() => <Skip backlog={backlog} messages={messages} />}>
          Skip {which}
        </Opener>
      )}
    </>
  );
  return (
    <MessageBrowser
      // What was empty is looked at again once something waits.
      version={backlog.messages > 0}
      load={(query, signal) => api.withSignal(signal).backlogMessages(backlog, query)}
      topics={backlog.topics}
      hasPartitions={backlog.positions.length > 0}
      emptyTitle="Nothing is waiting"
      actionsFor={maySkip || mayReplay ? actionsFor : undefined}
    />
  );
}

function Details({ backlog }: { backlog: Watched<BacklogDetail> }): VNode {
  const { messages, unacknowledged, positions, members } = backlog;
  const [tab, tabs] = useTabs({
    Messages: undefined,
    ...(positions.length > 0 && { Partitions: positions.length }),
    Consumers: members.length,
    Settings: undefined,
  });
  const stats = [
    {
      label: 'Waiting',
      value: count(messages),
      note: unacknowledged ? `${count(unacknowledged)} with consumers` : undefined,
    },
    { label: 'Oldest', value: messages > 0 ? duration(backlog.seconds) : '–' },
    { label: 'Size', value: size(backlog.bytes) },
    { label: 'Holds on disk', value: size(backlog.heldBytes) },
  ];
  return (
    <>
      <Stats stats={stats} />
      <Diagnosis backlog={backlog} />
      <Card>
        <Tabs label="Views" tabs={tabs} />
        {tab === 'Messages' && <Messages backlog={backlog} />}
        {tab === 'Partitions' && <Positions backlog={backlog} />}
        {tab === 'Consumers' && <Consumers backlog={backlog} />}
        {tab === 'Settings' && <Facts facts={factsOf({ state: backlog.state, ...backlog.attributes })} />}
      </Card>
    </>
  );
}

export function BacklogPage({ id }: { id: BacklogId }): VNode {
  const resource = useBacklog(id);
  const backlog = resource.problem?.mayPass === false ? undefined : resource.value;
  const about = backlog && (
    <>
      <HealthBadge health={backlog.health} />
      <Kind backlog={backlog} />
      <span>
        {backlog.topic !== undefined && `on ${backlog.topic} `}in {backlog.protocol === 'amqp' && 'the virtual host '}
        {backlog.scope}
      </span>
      <span>State: {backlog.state}</span>
    </>
  );
  return (
    <Page
      title={shownName(id.name)}
      parent={{ label: 'Backlogs', link: linkTo(['backlogs']) }}
      about={about}
      actions={backlog && <Actions backlog={backlog} />}
    >
      <Loaded from={resource}>{(loaded) => <Details backlog={loaded} />}</Loaded>
    </Page>
  );
}
