import type { VNode } from 'preact';
import type { BacklogDetail, TopicDetail } from '../../../admin/types.ts';
import { Dialog } from '../components/dialog.tsx';
import { Loaded, Notice } from '../components/states.tsx';
import { api } from '../state/api.ts';
import { useResource } from '../state/resource.ts';
import { go, linkTo } from '../state/route.ts';
import { count, plural, shownName, size } from '../text/format.ts';
import { forcing, RejoinNotice } from './rejoin.tsx';

const NAMED_READERS = 5;

function fateOf({ ownMessages, topics }: BacklogDetail): string {
  if (topics.length === 0) return 'They are deleted for good.';
  if (ownMessages === 0) return 'The topics keep them, and other readers are not affected.';
  return `The queue's own, ${count(ownMessages)} of them, are deleted for good. The topic keeps the rest.`;
}

/** A name alone is not enough: other virtual hosts, namespaces and topics may have the same. */
function FullName({ backlog: { kind, name, topic, protocol, scope } }: { backlog: BacklogDetail }): VNode {
  return (
    <>
      {kind} <b>{shownName(name)}</b> {topic !== undefined && `on ${topic} `}in{' '}
      {protocol === 'amqp' && 'the virtual host '}
      <b>{shownName(scope)}</b>
    </>
  );
}

export function PurgeBacklog({ backlog }: { backlog: BacklogDetail }): VNode {
  const preview = useResource(
    (signal) => api.withSignal(signal).purge(backlog, { ...forcing(backlog), dryRun: true }),
    null,
  );
  const act = async (): Promise<string> =>
    `Purged ${plural((await api.purge(backlog, forcing(backlog))).purged, 'message')}.`;
  return (
    <Dialog
      title={`Purge ${shownName(backlog.name)}?`}
      verb="Purge"
      isDestructive
      isReady={preview.value !== undefined}
      act={act}
    >
      <p>
        This empties the whole <FullName backlog={backlog} />, whatever is ticked or searched for.
      </p>
      <Loaded from={preview}>
        {({ purged }) => (
          <p>
            Its consumers will never get the <b>{plural(purged, 'message')}</b> now waiting, nor any that come before
            you confirm. {fateOf(backlog)}
          </p>
        )}
      </Loaded>
      <RejoinNotice backlog={backlog} />
    </Dialog>
  );
}

export function DeleteBacklog({ backlog }: { backlog: BacklogDetail }): VNode {
  const { kind, name, messages, consumers } = backlog;
  const act = async (): Promise<string> => {
    await api.deleteBacklog(backlog);
    go(linkTo(['backlogs']));
    return `Deleted the ${kind} ${name}.`;
  };
  return (
    <Dialog title={`Delete ${shownName(name)}?`} verb="Delete" isDestructive act={act}>
      <p>
        The <FullName backlog={backlog} /> is lost, with {kind === 'queue' ? 'its bindings' : 'its place in each topic'}
        .{' '}
        {messages > 0 ? (
          <>
            It has <b>{plural(messages, 'message')}</b> waiting. {fateOf(backlog)}
          </>
        ) : (
          'Nothing is waiting in it.'
        )}
      </p>
      {consumers > 0 && <Notice tone="warn">It is in use, by {plural(consumers, 'consumer')}.</Notice>}
    </Dialog>
  );
}

function TopicLoss({ topic: { namespace, name, messages, bytes } }: { topic: TopicDetail }): VNode {
  const query = { namespace, topic: name, sort: 'messages', order: 'desc', limit: NAMED_READERS } as const;
  const readers = useResource((signal) => api.withSignal(signal).backlogs(query), query).value;
  const behind = readers?.items.filter((reader) => reader.messages > 0) ?? [];
  return (
    <>
      <p>
        {messages === null || bytes === null ? (
          'All its messages'
        ) : (
          <>
            Its <b>{plural(messages, 'message')}</b> ({size(bytes)})
          </>
        )}{' '}
        will be deleted for good, for every protocol.
      </p>
      {behind.length > 0 && (
        <Notice tone="warn">
          Readers of it that have not caught up:{' '}
          {behind.map((reader) => `the ${reader.kind} ${reader.name}`).join(', ')}
          {behind.length === NAMED_READERS && ', and perhaps more'}.
        </Notice>
      )}
    </>
  );
}

export function PurgeTopic({ topic }: { topic: TopicDetail }): VNode {
  const act = async (): Promise<string> => `Purged ${plural((await api.purgeTopic(topic)).purged, 'message')}.`;
  return (
    <Dialog title={`Purge ${topic.name}?`} verb="Purge" isDestructive act={act}>
      <TopicLoss topic={topic} />
      <p>This empties every partition, whatever is searched for. The topic and its settings stay.</p>
    </Dialog>
  );
}

export function DeleteTopic({ topic }: { topic: TopicDetail }): VNode {
  const act = async (): Promise<string> => {
    await api.deleteTopic(topic);
    go(linkTo(['topics']));
    return `Deleted the topic ${topic.name}.`;
  };
  return (
    <Dialog title={`Delete ${topic.name}?`} verb="Delete" isDestructive act={act}>
      <TopicLoss topic={topic} />
      <p>The topic's settings and subscriptions go with it, and so do the offsets that groups have in it.</p>
    </Dialog>
  );
}
