import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Bytes, Message } from '../../../admin/types.ts';
import { Notice } from '../components/states.tsx';
import { problemOf } from '../state/api.ts';
import { size } from '../text/format.ts';
import { hexDump } from '../text/hex-dump.ts';
import { isJson, layOutJson } from '../text/json-layout.ts';
import { bytesOf, excerptOf } from './bytes.ts';

/** Beyond these a browser lays out for seconds. A download has everything. */
const MAX_TEXT_LENGTH = 1024 * 1024;
const MAX_HEX_BYTES = 64 * 1024;
const MAX_COLOURED_TOKENS = 10_000;
const INLINE_LENGTH = 2000;

type View = 'JSON' | 'Text' | 'Hex';

/** A key, a header or the start of a value. */
export function Excerpt({ bytes, maxLength = INLINE_LENGTH }: { bytes: Bytes | null; maxLength?: number }): VNode {
  if (!bytes?.data) return <span class="faint">{bytes ? 'empty' : 'null'}</span>;
  return <code class={bytes.encoding === 'utf8' ? undefined : 'hex'}>{excerptOf(bytes, maxLength)}</code>;
}

function contentOf(value: Bytes, view: View): (VNode | string)[] {
  if (view === 'Hex') return [hexDump(bytesOf(value).subarray(0, MAX_HEX_BYTES))];
  if (view === 'Text') {
    const text = value.encoding === 'utf8' ? value.data : new TextDecoder().decode(bytesOf(value));
    return [text.slice(0, MAX_TEXT_LENGTH)];
  }
  const tokens = layOutJson(value.data);
  if (tokens.length > MAX_COLOURED_TOKENS) return [tokens.map(({ text }) => text).join('')];
  return tokens.map(({ kind, text }, index) =>
    kind === 'layout' ? (
      text
    ) : (
      <span key={index} class={`json-${kind}`}>
        {text}
      </span>
    ),
  );
}

function viewsOf({ encoding, data }: Bytes, isCut: boolean): [View, ...View[]] {
  if (encoding !== 'utf8') return ['Hex', 'Text'];
  return !isCut && data.length <= MAX_TEXT_LENGTH && isJson(data) ? ['JSON', 'Text', 'Hex'] : ['Text', 'Hex'];
}

function download(value: Bytes, name: string): void {
  const href = URL.createObjectURL(new Blob([bytesOf(value)], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function Value({ message, loadWhole }: { message: Message; loadWhole(): Promise<Message> }): VNode {
  const [whole, setWhole] = useState<Message>();
  const [refusal, setRefusal] = useState<string>();
  const [chosen, choose] = useState<View>();
  const { value, valueBytes, isCut, offset } = whole ?? message;
  const views = useMemo(() => value && viewsOf(value, isCut), [value]);
  const view = chosen ?? views?.[0];
  const content = useMemo(() => value && view && contentOf(value, view), [value, view]);
  if (!value?.data) return <p class="muted">{value ? 'The value is empty.' : 'The value is null: a tombstone.'}</p>;

  const isClipped = view === 'Hex' ? valueBytes > MAX_HEX_BYTES : value.data.length > MAX_TEXT_LENGTH;
  const showAll = (): Promise<void> => loadWhole().then(setWhole, (error) => setRefusal(problemOf(error).reason));
  return (
    <div class="value">
      <div class="buttons">
        <div class="segments">
          {views?.map((name) => (
            <button key={name} type="button" aria-pressed={name === view} onClick={() => choose(name)}>
              {name}
            </button>
          ))}
        </div>
        <small>{isCut || isClipped ? `The start of ${size(valueBytes)}` : size(valueBytes)}</small>
        <button type="button" onClick={isCut ? showAll : () => download(value, `message-${offset}.bin`)}>
          {isCut ? 'Load all' : 'Download'}
        </button>
      </div>
      {refusal && <Notice tone="bad">{refusal}</Notice>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and Safari gives a keyboard no other way to do that */}
      <section aria-label="Value" tabIndex={0}>
        <pre class={view === 'Hex' ? 'hex' : undefined}>{content}</pre>
      </section>
    </div>
  );
}
