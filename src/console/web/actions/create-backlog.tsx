import type { VNode } from 'preact';
import type { BacklogId } from '../../../admin/types.ts';
import { Dialog } from '../components/dialog.tsx';
import { type Choice, ChoiceField, LinesField, TextField, useForm } from '../components/fields.tsx';
import { api } from '../state/api.ts';
import { backlogLink, DEFAULT_NAMESPACE } from '../state/links.ts';
import { go } from '../state/route.ts';
import { parseTypedPairs } from '../text/pairs.ts';
import { ScopeField } from './scope-field.tsx';

const KINDS: Choice[] = [
  ['queue', 'AMQP queue'],
  ['group', 'Kafka group'],
  ['subscription', 'Native subscription'],
  ['forwarder', 'Forwarder, from a topic to an exchange'],
];
const QUEUE_TYPES: Choice[] = [
  ['classic', 'Classic'],
  ['quorum', 'Quorum'],
  ['stream', 'Stream'],
];
const STARTS: Choice[] = [
  ['latest', "The topic's end"],
  ['earliest', "The topic's start"],
];

export function CreateBacklog(props: { kinds: readonly string[]; kind: string | undefined }): VNode {
  const kinds = KINDS.filter(([kind]) => props.kinds.includes(kind));
  const [values, bind] = useForm({
    kind: (kinds.find(([kind]) => kind === props.kind) ?? kinds[0])?.[0] ?? 'queue',
    name: '',
    virtualHost: '/',
    namespace: DEFAULT_NAMESPACE,
    topic: '',
    start: 'latest',
    type: 'classic',
    arguments: '',
    exchange: '',
    routingKey: '',
  });
  const { kind, name, topic, type, exchange } = values;
  const isAmqp = kind === 'queue' || kind === 'forwarder';

  const act = async (): Promise<string> => {
    const scope = isAmqp ? values.virtualHost : kind === 'group' ? DEFAULT_NAMESPACE : values.namespace;
    const id = { kind, name, scope, topic: kind === 'subscription' ? topic : undefined };
    const start = values.start === 'earliest' ? 'earliest' : 'latest';
    if (kind === 'queue')
      await api.createBacklog(id, { type, topic: topic || undefined, arguments: parseTypedPairs(values.arguments) });
    else if (kind === 'forwarder')
      await api.createBacklog(id, { topic, exchange, start, routingKey: values.routingKey || undefined });
    else if (kind === 'subscription') await api.createBacklog(id, { start });
    else await createGroup(id, topic, start);
    go(backlogLink(id));
    return `Created the ${kind} ${name}.`;
  };

  return (
    <Dialog title="Create a backlog" verb="Create" act={act}>
      <ChoiceField label="Kind" choices={kinds} {...bind('kind')} />
      <div class="row">
        <TextField label="Name" required {...bind('name')} />
        {isAmqp && <ScopeField of="Virtual host" {...bind('virtualHost')} />}
        {kind === 'subscription' && <ScopeField of="Namespace" {...bind('namespace')} />}
      </div>
      {kind === 'queue' ? (
        <>
          <div class="row">
            <ChoiceField label="Type" choices={QUEUE_TYPES} {...bind('type')} />
            <TextField label="Topic to join" placeholder="Optional" {...bind('topic')} />
          </div>
          <LinesField
            label="Arguments"
            rows={3}
            placeholder="x-message-ttl=60000"
            hint="One name=value a line. The queue is durable."
            {...bind('arguments')}
          />
        </>
      ) : (
        <div class="row">
          <TextField label="Topic" required {...bind('topic')} />
          <ChoiceField label="Start at" choices={STARTS} {...bind('start')} />
        </div>
      )}
      {kind === 'forwarder' && (
        <div class="row">
          <TextField label="Exchange" required {...bind('exchange')} />
          <TextField label="Routing key" placeholder="Each record's own" {...bind('routingKey')} />
        </div>
      )}
    </Dialog>
  );
}

/** A group is made by giving it a place, which must not move one that has a place already. */
async function createGroup(id: BacklogId, topic: string, to: 'earliest' | 'latest'): Promise<void> {
  const { moved } = await api.seek(id, [{ topic, to }], { dryRun: true });
  if (moved.some(({ from }) => from !== null)) throw new Error(`the group ${id.name} reads ${topic} already`);
  await api.seek(id, [{ topic, to }]);
}
