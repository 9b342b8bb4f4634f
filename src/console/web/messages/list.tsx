import type { VNode } from 'preact';
import type { Message } from '../../../admin/types.ts';
import { linkWith, replaceWith } from '../state/route.ts';
import { moment } from '../text/format.ts';
import { placeOf } from './bytes.ts';
import { Excerpt } from './value.tsx';

const EXCERPT_LENGTH = 120;

interface ListProps {
  messages: readonly Message[];
  open: Message;
  /** Absent where nothing can be done to messages. */
  choice: { ids: ReadonlySet<string>; toggle(id: string): void } | undefined;
}

/** The list is one stop for Tab. The arrows move within it, and Space chooses. */
export function MessageList({ messages, open, choice }: ListProps): VNode {
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === ' ' && choice) choice.toggle(open.id);
    else if (step && event.target instanceof Element) {
      const index = messages.indexOf(open) + step;
      replaceWith(linkWith({ message: (messages[index] ?? open).id }));
      event.target.closest('ol')?.querySelectorAll('a')[index]?.focus();
    } else return;
    event.preventDefault();
  };
  return (
    <ol class="message-list" aria-label="Messages">
      {messages.map((message) => {
        const { id, partition, offset, key, value, timestampMs } = message;
        const isOpen = message === open;
        return (
          <li key={id}>
            {choice && (
              <input
                type="checkbox"
                tabIndex={-1}
                aria-label={`Choose: ${placeOf(message)}`}
                checked={choice.ids.has(id)}
                onChange={() => choice.toggle(id)}
              />
            )}
            <a href={linkWith({ message: id })} aria-current={isOpen} tabIndex={isOpen ? 0 : -1} onKeyDown={onKeyDown}>
              <span>
                <b>{partition === undefined ? offset : `${partition}:${offset}`}</b>
                <span>{key?.data && <Excerpt bytes={key} maxLength={EXCERPT_LENGTH} />}</span>
                <small>{moment(timestampMs)}</small>
              </span>
              <Excerpt bytes={value} maxLength={EXCERPT_LENGTH} />
            </a>
          </li>
        );
      })}
    </ol>
  );
}
