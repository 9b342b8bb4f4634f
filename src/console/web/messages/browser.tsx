import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Message, MessagePage } from '../../../admin/types.ts';
import { Tabs } from '../components/layout.tsx';
import { Empty, Loaded, Notice } from '../components/states.tsx';
import { useResource } from '../state/resource.ts';
import { linkTo, linkWith, useRoute } from '../state/route.ts';
import { count, plural } from '../text/format.ts';
import { MessageDetail } from './detail.tsx';
import { conditionsOf, Filters } from './filters.tsx';
import { MessageList } from './list.tsx';
import { type LoadMessages, search, wholeMessage } from './search.ts';

interface BrowserProps {
  load: LoadMessages;
  /** Messages are not polled, so that they stay put while they are read. They are loaded again when this changes. */
  version: unknown;
  topics: readonly string[];
  hasPartitions: boolean;
  startsAtNewest?: boolean;
  emptyTitle: string;
  /** `which` ends the buttons' labels. */
  actionsFor?: ((messages: readonly Message[], which: string) => VNode) | undefined;
}

interface ResultsProps extends BrowserProps {
  page: MessagePage;
  isOutdated: boolean;
}

function Results({ page: { messages }, isOutdated, load, actionsFor }: ResultsProps): VNode | null {
  const wanted = useRoute().query.message;
  const [ids, setIds] = useState<ReadonlySet<string>>(new Set());
  const open = messages.find(({ id }) => id === wanted) ?? messages[0];
  if (!open) return null;

  const chosen = messages.filter(({ id }) => ids.has(id));
  const isAll = chosen.length === messages.length;
  const toggle = (id: string): void =>
    setIds((earlier) => new Set(earlier.has(id) ? [...earlier].filter((other) => other !== id) : [...earlier, id]));
  return (
    <div class="results" inert={isOutdated}>
      <div>
        {actionsFor && (
          <div class="choice">
            <label>
              <input
                type="checkbox"
                checked={isAll}
                indeterminate={chosen.length > 0 && !isAll}
                onChange={() => setIds(new Set(isAll ? [] : messages.map(({ id }) => id)))}
              />
              Choose all {count(messages.length)}
            </label>
            <div class="buttons">{chosen.length > 0 && actionsFor(chosen, `${count(chosen.length)} chosen`)}</div>
          </div>
        )}
        <MessageList messages={messages} open={open} choice={actionsFor && { ids, toggle }} />
      </div>
      <div>
        {!isOutdated && wanted !== undefined && wanted !== open.id && (
          <Notice tone="warn">The message that this link names is no longer on this page. Here is the first.</Notice>
        )}
        <MessageDetail
          message={open}
          actions={!isOutdated && actionsFor?.([open], 'this message')}
          loadWhole={() => wholeMessage(load, open)}
        />
      </div>
    </div>
  );
}

export function MessageBrowser(props: BrowserProps): VNode {
  const { segments, query: linked } = useRoute();
  const conditions = conditionsOf(linked);
  const isSearch = [conditions.offset, conditions.timeMs, conditions.key, conditions.text].some(
    (given) => given !== undefined,
  );
  const isNarrowed = isSearch || conditions.partition !== undefined || conditions.topic !== undefined;
  const isNewest = props.startsAtNewest && !isSearch && linked.from !== 'oldest';
  const query = isNewest ? { partition: conditions.partition, newest: true } : { ...conditions, after: linked.after };
  const found = useResource((signal) => search(props.load, query, signal), [query, props.version], 'once');
  // What an earlier search found stays in view until the answer comes, but neither its ticks nor its buttons do.
  const results = (page: MessagePage): VNode => (
    <Results key={JSON.stringify(query)} {...props} page={page} isOutdated={found.isOutdated} />
  );

  const ends = [
    { label: 'Newest', link: linkTo(segments, { partition: linked.partition }), isCurrent: isNewest === true },
    { label: 'Oldest', link: linkTo(segments, { partition: linked.partition, from: 'oldest' }), isCurrent: !isNewest },
  ];
  const nothing = ({ next }: MessagePage): VNode => {
    if (next !== null) return <Empty icon="search" title="No match so far" />;
    if (linked.after) return <Empty title="There are no more" />;
    return isNarrowed ? <Empty icon="search" title="No message matches" /> : <Empty title={props.emptyTitle} />;
  };
  return (
    <>
      <Filters topics={props.topics} hasPartitions={props.hasPartitions} searchAgain={found.reload} />
      <Loaded from={found}>
        {(page) => (
          <>
            {page.messages.length === 0 ? nothing(page) : results(page)}
            <div class="pager">
              <span role="status">
                {plural(page.messages.length, 'message')}
                {isSearch && `, of ${count(page.scanned)} looked at`}. Looking consumes nothing.
              </span>
              {props.startsAtNewest && !isSearch && <Tabs label="Start" look="segments" tabs={ends} />}
              {isNarrowed && (
                <a class="button" href={linkTo(segments)}>
                  Clear the search
                </a>
              )}
              <button type="button" onClick={found.reload}>
                Refresh
              </button>
              {page.next !== null && (
                <a class="button" href={linkWith({ after: page.next, message: undefined })}>
                  {isSearch ? 'Search further' : 'Next'}
                </a>
              )}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
