import type { VNode } from 'preact';
import type { Bytes, TargetId } from '../../../admin/types.ts';
import { Dialog } from '../components/dialog.tsx';
import { type Choice, ChoiceField, LinesField, TextField, useForm } from '../components/fields.tsx';
import { api } from '../state/api.ts';
import { shownName } from '../text/format.ts';
import { isJson } from '../text/json-layout.ts';
import { parsePairs } from '../text/pairs.ts';
import { ScopeField } from './scope-field.tsx';

const FORMATS: Choice[] = [
  ['text', 'Text'],
  ['json', 'JSON, checked'],
  ['hex', 'Hex'],
  ['base64', 'Base64'],
  ['null', 'Null: a tombstone'],
];

function encoded(format: string, text: string): Bytes | null {
  if (format === 'null') return null;
  if (format === 'json' && !isJson(text)) throw new Error('the value is not valid JSON');
  if (format === 'text' || format === 'json') return { encoding: 'utf8', data: text };
  const digits = text.replace(/\s/g, '');
  if (format === 'base64') return { encoding: 'base64', data: digits };
  if (digits.length % 2 !== 0 || /[^\da-f]/i.test(digits)) throw new Error('the value is not pairs of hex digits');
  return {
    encoding: 'base64',
    data: btoa(digits.replace(/../g, (pair) => String.fromCharCode(Number.parseInt(pair, 16)))),
  };
}

/** Without a target it asks for an exchange. */
export function Publish({ target }: { target?: TargetId }): VNode {
  const [values, bind] = useForm({
    exchange: '',
    virtualHost: '/',
    key: '',
    partition: '',
    format: 'text',
    value: '',
    headers: '',
  });
  const to = target ?? { kind: 'exchange', scope: values.virtualHost, name: values.exchange };
  const isTopic = to.kind === 'topic';

  const act = async (): Promise<string> => {
    const message = {
      key: values.key || undefined,
      value: encoded(values.format, values.value),
      headers: parsePairs(values.headers).map(([name, value]) => ({ name, value })),
      partition: values.partition ? Number(values.partition) : undefined,
    };
    const [result] = (await api.publish(to, [message])).results;
    if (!result?.isStored) throw new Error('no queue is bound to take this message, so it was not stored');
    return isTopic
      ? `Published at offset ${result.offset} in partition ${result.partition}.`
      : `Published to ${to.name}.`;
  };

  return (
    <Dialog title={`Publish to ${target ? shownName(target.name) : 'an exchange'}`} verb="Publish" act={act}>
      {!target && (
        <div class="row">
          <TextField label="Exchange" required {...bind('exchange')} />
          <ScopeField of="Virtual host" {...bind('virtualHost')} />
        </div>
      )}
      {values.format !== 'null' && <LinesField label="Value" rows={6} {...bind('value')} />}
      <div class="row">
        <ChoiceField
          label="Format"
          choices={FORMATS.filter(([format]) => isTopic || format !== 'null')}
          {...bind('format')}
        />
        {to.kind !== 'queue' && (
          <TextField label={isTopic ? 'Key' : 'Routing key'} placeholder="Optional" {...bind('key')} />
        )}
        {isTopic && (
          <TextField label="Partition" type="number" min={0} placeholder="By the key" {...bind('partition')} />
        )}
      </div>
      <LinesField label="Headers" rows={2} hint="One name=value a line" {...bind('headers')} />
    </Dialog>
  );
}
