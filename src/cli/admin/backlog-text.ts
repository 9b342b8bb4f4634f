import type { Backlog, BacklogDetail, BacklogId, Moved } from '../../admin/types.ts';
import { quoted } from '../../printable.ts';
import { ageText, sizeText } from '../output/amounts.ts';
import { aligned, paragraphs, table } from '../output/table.ts';

export const titleOf = ({ kind, name }: BacklogId): string => `the ${kind} ${quoted(name)}`;

export function backlogTable(backlogs: readonly Backlog[]): string {
  const rows = backlogs.map(({ messages, seconds, heldBytes, topics, ...each }) => [
    each.kind,
    each.name,
    each.scope,
    messages,
    messages > 0 && !each.isRetention ? ageText(seconds) : null,
    each.unacknowledged,
    each.consumers,
    heldBytes > 0 ? sizeText(heldBytes) : null,
    each.state,
    topics.length > 2 ? `${topics[0]} and ${topics.length - 1} more` : topics.join(', ') || null,
  ]);
  return table(['KIND', 'NAME', 'IN', 'MESSAGES', 'OLDEST', 'UNACKED', 'CONSUMERS', 'HOLDS', 'STATE', 'TOPICS'], rows);
}

export function detailText(detail: BacklogDetail): string {
  const facts = Object.entries(detail.attributes).map(([name, value]) => [
    name,
    typeof value === 'string' || value === null ? value : JSON.stringify(value),
  ]);
  const positions = detail.positions.map((each) => [
    each.topic,
    each.partition,
    each.offset,
    each.endOffset,
    each.messages,
    each.messages > 0 ? ageText(each.seconds) : null,
    each.consumer,
  ]);
  const members = detail.members.map(({ id, client, address, unacknowledged }) => [
    id,
    client,
    address,
    unacknowledged,
  ]);
  return paragraphs(
    backlogTable([detail]),
    aligned(facts),
    table(['TOPIC', 'PARTITION', 'OFFSET', 'END', 'MESSAGES', 'OLDEST', 'CONSUMER'], positions),
    table(['CONSUMER', 'CLIENT', 'ADDRESS', 'UNACKED'], members),
  );
}

export function movesTable(moved: readonly Moved[]): string {
  const rows = moved.map(({ topic, partition, from, to, repeated, skipped }) => [
    topic,
    partition,
    from,
    to,
    repeated,
    skipped,
  ]);
  return table(['TOPIC', 'PARTITION', 'FROM', 'TO', 'REPEATED', 'SKIPPED'], rows);
}
