import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useState } from 'preact/hooks';

export interface Binding {
  value: string;
  onChange(value: string): void;
}

/** A form's values, and the way to tie a field to one. It starts again when `initial` changes. */
export function useForm<Name extends string>(
  initial: Record<Name, string>,
): [Record<Name, string>, (name: Name) => Binding] {
  const [values, setValues] = useState(initial);
  useLayoutEffect(() => setValues(initial), [JSON.stringify(initial)]);
  const bind = (name: Name): Binding => ({
    value: values[name],
    onChange: (value) => setValues((earlier) => ({ ...earlier, [name]: value })),
  });
  return [values, bind];
}

interface FieldProps extends Binding {
  label: string;
  hint?: ComponentChildren;
}

interface Labelled {
  id: string;
  'aria-describedby': string | undefined;
}

function Field(props: { label: string; hint: ComponentChildren; children(labelled: Labelled): VNode }): VNode {
  const id = useId();
  const hintId = props.hint ? `${id}-hint` : undefined;
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      {props.children({ id, 'aria-describedby': hintId })}
      {props.hint && <small id={hintId}>{props.hint}</small>}
    </div>
  );
}

interface TextProps extends FieldProps {
  type?: 'text' | 'search' | 'password' | 'number' | 'datetime-local';
  required?: boolean;
  placeholder?: string;
  min?: number;
  max?: number;
  autocomplete?: string;
  suggestions?: readonly string[];
}

export function TextField({ label, hint, onChange, suggestions, type = 'text', ...rest }: TextProps): VNode {
  const listId = useId();
  return (
    <Field label={label} hint={hint}>
      {(labelled) => (
        <>
          <input
            autocomplete="off"
            spellcheck={false}
            step={1}
            {...labelled}
            {...rest}
            type={type as 'text'}
            list={suggestions && listId}
            onInput={(event) => onChange(event.currentTarget.value)}
          />
          {suggestions && (
            <datalist id={listId}>
              {suggestions.map((suggestion) => (
                <option key={suggestion} value={suggestion} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function LinesField({
  label,
  hint,
  onChange,
  ...rest
}: FieldProps & { rows: number; placeholder?: string }): VNode {
  return (
    <Field label={label} hint={hint}>
      {(labelled) => (
        <textarea spellcheck={false} {...labelled} {...rest} onInput={(event) => onChange(event.currentTarget.value)} />
      )}
    </Field>
  );
}

export type Choice = readonly [value: string, label: string];

export function ChoiceField({
  label,
  hint,
  value,
  onChange,
  choices,
}: FieldProps & { choices: readonly Choice[] }): VNode {
  return (
    <Field label={label} hint={hint}>
      {(labelled) => (
        <select {...labelled} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
          {choices.map(([choice, text]) => (
            <option key={choice} value={choice}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
