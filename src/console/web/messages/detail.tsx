import type { ComponentChildren, VNode } from 'preact';
import type { Message } from '../../../admin/types.ts';
import { type Fact, Facts, factsOf } from '../components/layout.tsx';
import { Notice } from '../components/states.tsx';
import { linkTo, useRoute } from '../state/route.ts';
import { moment, plural } from '../text/format.ts';
import { placeOf } from './bytes.ts';
import { Excerpt, Value } from './value.tsx';

interface DetailProps {
  message: Message;
  actions: ComponentChildren;
  loadWhole(): Promise<Message>;
}

export function MessageDetail({ message, actions, loadWhole }: DetailProps): VNode {
  const { id, topic, partition, offset } = message;
  const link = linkTo(useRoute().segments, { topic, partition, offset, message: id });
  const { timestampMs, key, headers, deadLetter, isHeld } = message;
  // AMQP's typed headers are the same as `headers`.
  const { headers: _, properties, ...others } = message.attributes ?? {};
  const facts: Fact[] = [
    ['Time', moment(timestampMs)],
    ['Key', <Excerpt key="key" bytes={key} />],
    ...factsOf({ ...others, ...(typeof properties === 'object' && properties) }).filter(([, value]) => value !== ''),
  ];
  return (
    <section class="message" aria-label="Message">
      <header>
        <h2>
          <a href={link} title="A link that finds this message for as long as it is kept">
            {placeOf(message)}
          </a>
        </h2>
        <div class="buttons">{actions}</div>
      </header>
      {deadLetter && (
        <Notice tone="plain">
          A dead letter from <b>{deadLetter.queue}</b>: {deadLetter.reason}, {plural(deadLetter.count, 'time')}.
        </Notice>
      )}
      {isHeld && <Notice tone="plain">A consumer has this message, and has not acknowledged it.</Notice>}
      <Value key={message.id} message={message} loadWhole={loadWhole} />
      <Facts facts={facts} />
      {headers.length > 0 && <h3>Headers</h3>}
      <Facts facts={headers.map(({ name, value }): Fact => [name, <Excerpt key={name} bytes={value} />])} />
    </section>
  );
}
