import type { VNode } from 'preact';
import type { Backlog, Message, Outcome } from '../../../admin/types.ts';
import { Dialog } from '../components/dialog.tsx';
import { TextField, useForm } from '../components/fields.tsx';
import { placeOf } from '../messages/bytes.ts';
import { Excerpt } from '../messages/value.tsx';
import { api } from '../state/api.ts';
import { linkWith, replaceWith } from '../state/route.ts';
import { count, plural, sentence, shownName } from '../text/format.ts';
import { forcing, RejoinNotice } from './rejoin.tsx';

const LISTED = 5;

interface Props {
  backlog: Backlog;
  messages: readonly Message[];
}

function Chosen({ messages }: Pick<Props, 'messages'>): VNode {
  return (
    <ul class="chosen">
      {messages.slice(0, LISTED).map((message) => (
        <li key={message.id}>
          <b>{placeOf(message)}</b>
          <Excerpt bytes={message.value} maxLength={80} />
        </li>
      ))}
      {messages.length > LISTED && <li>and {count(messages.length - LISTED)} more</li>}
    </ul>
  );
}

/** Anything short of all is a failure, so that it stays on the screen. */
function report(verb: string, { done, failed }: Outcome): string {
  if (done.length > 0) replaceWith(linkWith({ message: undefined }));
  if (failed.length === 0) return `${verb} ${plural(done.length, 'message')}.`;
  const reasons = new Set(failed.map(({ reason }) => sentence(reason)));
  throw new Error(`${verb} ${count(done.length)} of ${count(done.length + failed.length)}. ${[...reasons].join(' ')}`);
}

export function Skip({ backlog, messages }: Props): VNode {
  const ids = messages.map(({ id }) => id);
  const them = ids.length === 1 ? 'it' : 'them';
  const act = async (): Promise<string> => report('Skipped', await api.skip(backlog, ids, forcing(backlog)));
  return (
    <Dialog title={`Skip ${plural(ids.length, 'message')}?`} verb="Skip" isDestructive act={act}>
      <Chosen messages={messages} />
      <p>
        The consumers of <b>{shownName(backlog.name)}</b> will not get {them}.{' '}
        {messages.some(({ topic }) => topic === undefined)
          ? 'What is skipped in a queue is deleted for good, and is not dead-lettered.'
          : `The topic keeps ${them}, and other readers are not affected.`}
      </p>
      <RejoinNotice backlog={backlog} />
    </Dialog>
  );
}

export function Replay({ backlog, messages }: Props): VNode {
  const [{ to }, bind] = useForm({ to: '' });
  const ids = messages.map(({ id }) => id);
  const origins = new Set(messages.flatMap(({ deadLetter }) => deadLetter?.queue ?? []));
  const act = async (): Promise<string> => report('Replayed', await api.replay(backlog, ids, to || undefined));
  return (
    <Dialog title={`Replay ${plural(ids.length, 'message')}?`} verb="Replay" act={act}>
      <Chosen messages={messages} />
      <p>
        Each goes to{' '}
        {to ? (
          <b>{shownName(to)}</b>
        ) : (
          <>
            the queue where it died (<b>{[...origins].map(shownName).join(', ')}</b>)
          </>
        )}
        , and leaves <b>{shownName(backlog.name)}</b> once it is stored there.
      </p>
      <TextField label="Another queue" placeholder="Optional" {...bind('to')} />
    </Dialog>
  );
}
