import type { VNode } from 'preact';
import type { BacklogDetail, TopicDetail } from '../../../admin/types.ts';
import { Dialog } from '../components/dialog.tsx';
import { LinesField, TextField, useForm } from '../components/fields.tsx';
import { Notice } from '../components/states.tsx';
import { api } from '../state/api.ts';
import { shownName } from '../text/format.ts';
import { parsePairs, parseTypedPairs, typedPairsText } from '../text/pairs.ts';

/** Only what was edited is sent, so that a colleague's change to another setting stands. Null removes one. */
function changesOf<Value>(
  before: Readonly<Record<string, Value>>,
  after: Record<string, Value>,
): Record<string, Value | null> {
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  const changed = [...names].filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]));
  return Object.fromEntries(changed.map((name) => [name, after[name] ?? null]));
}

export function ConfigureTopic({ topic }: { topic: TopicDetail }): VNode {
  const [{ partitions, settings }, bind] = useForm({
    partitions: String(topic.partitionCount),
    settings: Object.entries(topic.config)
      .map((pair) => pair.join('='))
      .join('\n'),
  });
  const isGrowing = Number(partitions) > topic.partitionCount;
  const act = async (): Promise<string> => {
    const config = changesOf(topic.config, Object.fromEntries(parsePairs(settings)));
    await api.updateTopic(topic, {
      partitionCount: isGrowing ? Number(partitions) : undefined,
      config: Object.keys(config).length > 0 ? config : undefined,
    });
    return `Saved the settings of ${topic.name}.`;
  };
  return (
    <Dialog title={`Configure ${topic.name}`} verb="Save" act={act}>
      <LinesField
        label="Settings"
        rows={6}
        placeholder="retention.ms=86400000"
        hint="One name=value a line, under Kafka's names. Remove a line for the default. A shorter retention, or compaction, deletes messages."
        {...bind('settings')}
      />
      <TextField label="Partitions" type="number" min={topic.partitionCount} required {...bind('partitions')} />
      {isGrowing && (
        <Notice tone="warn">Keys will move to other partitions, and a partition cannot be taken away again.</Notice>
      )}
    </Dialog>
  );
}

export function ConfigureQueue({ backlog }: { backlog: BacklogDetail }): VNode {
  const before: Record<string, unknown> = { ...Object(backlog.attributes.effectivePolicy) };
  const [{ settings }, bind] = useForm({ settings: typedPairsText(before) });
  const act = async (): Promise<string> => {
    await api.configureBacklog(backlog, changesOf(before, parseTypedPairs(settings)));
    return `Saved the settings of ${backlog.name}.`;
  };
  return (
    <Dialog title={`Configure ${shownName(backlog.name)}`} verb="Save" act={act}>
      <LinesField
        label="Policy"
        rows={6}
        placeholder={'message-ttl=60000\ndead-letter-exchange=retries'}
        hint="One name=value a line. It applies at once, so a lower length limit or TTL drops messages."
        {...bind('settings')}
      />
    </Dialog>
  );
}

export function ConfigureForwarder({ backlog }: { backlog: BacklogDetail }): VNode {
  const [{ exchange, routingKey }, bind] = useForm({
    exchange: String(backlog.attributes.exchange ?? ''),
    routingKey: String(backlog.attributes.routingKey ?? ''),
  });
  const act = async (): Promise<string> => {
    await api.configureBacklog(backlog, { exchange, routingKey: routingKey || null });
    return `Saved the settings of ${backlog.name}.`;
  };
  return (
    <Dialog title={`Configure ${shownName(backlog.name)}`} verb="Save" act={act}>
      <TextField label="Exchange" placeholder="The default exchange" {...bind('exchange')} />
      <TextField label="Routing key" placeholder="Each record's own" {...bind('routingKey')} />
      <p>It keeps its place in the topic.</p>
    </Dialog>
  );
}
