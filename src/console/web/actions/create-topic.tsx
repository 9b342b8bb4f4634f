import type { VNode } from 'preact';
import { Dialog } from '../components/dialog.tsx';
import { LinesField, TextField, useForm } from '../components/fields.tsx';
import { api } from '../state/api.ts';
import { DEFAULT_NAMESPACE, topicLink } from '../state/links.ts';
import { go } from '../state/route.ts';
import { parsePairs } from '../text/pairs.ts';
import { ScopeField } from './scope-field.tsx';

export function CreateTopic(): VNode {
  const [{ name, namespace, partitions, settings }, bind] = useForm({
    name: '',
    namespace: DEFAULT_NAMESPACE,
    partitions: '',
    settings: '',
  });
  const act = async (): Promise<string> => {
    const partitionCount = partitions ? Number(partitions) : undefined;
    const config = Object.fromEntries(parsePairs(settings));
    go(topicLink(await api.createTopic({ name, namespace, partitionCount, config })));
    return `Created the topic ${name}.`;
  };
  return (
    <Dialog title="Create a topic" verb="Create" act={act}>
      <TextField label="Name" required {...bind('name')} />
      <div class="row">
        <ScopeField of="Namespace" {...bind('namespace')} />
        <TextField
          label="Partitions"
          type="number"
          min={1}
          placeholder="The broker's default"
          {...bind('partitions')}
        />
      </div>
      <LinesField
        label="Settings"
        rows={3}
        placeholder="retention.ms=86400000"
        hint="One name=value a line, under Kafka's names"
        {...bind('settings')}
      />
    </Dialog>
  );
}
