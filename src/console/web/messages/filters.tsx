import type { VNode } from 'preact';
import type { BacklogMessageQuery } from '../../../admin/types.ts';
import { ChoiceField, TextField, useForm } from '../components/fields.tsx';
import { go, linkWith, type Route, useRoute } from '../state/route.ts';
import { moment } from '../text/format.ts';

const numberOf = (text: string | undefined): number | undefined => (text ? Number(text) : undefined);

/** A link carries a time as a number, so that it means the same in a colleague's time zone. */
export function conditionsOf({ topic, partition, offset, time, key, text }: Route['query']): BacklogMessageQuery {
  return { topic, partition: numberOf(partition), offset: numberOf(offset), timeMs: numberOf(time), key, text };
}

interface FiltersProps {
  topics: readonly string[];
  hasPartitions: boolean;
  /** Called where the link stays as it is. */
  searchAgain(): void;
}

export function Filters({ topics, hasPartitions, searchAgain }: FiltersProps): VNode {
  const { topic = '', partition = '', offset = '', time, key = '', text = '' } = useRoute().query;
  const linked = { topic, partition, offset, key, text, time: time ? moment(Number(time)).replace(' ', 'T') : '' };
  const [values, bind] = useForm(linked);

  const submit = (event: Event): void => {
    event.preventDefault();
    const timeMs = values.time && new Date(values.time).getTime();
    const link = linkWith({ ...values, time: timeMs, after: undefined, message: undefined });
    if (link === location.hash) searchAgain();
    else go(link);
  };
  return (
    <form class="filters" aria-label="Search messages" onSubmit={submit}>
      <TextField label="Text" type="search" placeholder="In key, value or headers" {...bind('text')} />
      <TextField label="Key" placeholder="The whole key" {...bind('key')} />
      {topics.length > 1 && (
        <ChoiceField
          label="Topic"
          choices={[['', 'All'], ...topics.map((name) => [name, name] as const)]}
          {...bind('topic')}
        />
      )}
      {hasPartitions && <TextField label="Partition" type="number" min={0} placeholder="All" {...bind('partition')} />}
      <TextField label="From offset" type="number" min={0} {...bind('offset')} />
      <TextField label="From time" type="datetime-local" {...bind('time')} />
      <button type="submit">Search</button>
    </form>
  );
}
