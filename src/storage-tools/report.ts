import { DEFAULT_NAMESPACE } from '../../broker/topics/topics.ts';
import type { Finding, FindingList, LostOffsets } from '../../storage/inspect/findings.ts';
import { lostRangesOf } from '../../storage/repair/plan.ts';
import { counted, printable, quoted } from '../printable.ts';
import type { Examination } from './examine.ts';
import type { Subject } from './owners.ts';

export type NamedFinding = Finding & { readonly subject?: Subject | undefined };

/** What `--json` prints. */
export interface Report {
  readonly isSound: boolean;
  readonly checked: Record<'files' | 'bytes' | 'metadataKeys' | 'logs' | 'ledgers' | 'entries', number>;
  /** May be more than are listed. */
  readonly damageCount: number;
  readonly damage: readonly NamedFinding[];
  readonly notes: readonly NamedFinding[];
}

const STATE_NAMES: Record<string, string> = {
  cursors: 'the acknowledgements of queues and subscriptions',
  groups: 'the Kafka groups and their offsets',
  transactions: 'the Kafka transactions',
  'native-producers': "the native producers' sequences",
  'amqp-expiry': "the queues' expiry times",
};

function subjectText(subject: Subject | undefined, logId: string): string {
  if (!subject) return `the log ${logId}`;
  if (subject.kind === 'state') {
    return `${STATE_NAMES[subject.state] ?? `the state ${quoted(subject.state)}`} in bundle ${subject.bundle}`;
  }
  if (subject.kind === 'topic') {
    const place = subject.namespace === DEFAULT_NAMESPACE ? '' : ` in namespace ${quoted(subject.namespace)}`;
    return `topic ${quoted(subject.topic)} partition ${subject.partition}${place}`;
  }
  const place = `in virtual host ${quoted(subject.virtualHost)}`;
  if (subject.kind === 'delayed') return `the delayed messages of exchange ${quoted(subject.exchange ?? '?')} ${place}`;
  const level = subject.priority === undefined ? '' : ` priority ${subject.priority}`;
  return `${subject.kind} ${quoted(subject.queue)}${level} ${place}`;
}

function offsetsText({ first, last }: LostOffsets): string {
  if (last === undefined) return `any offsets from ${first} on`;
  return first === last ? `offset ${first}` : `offsets ${first} to ${last}`;
}

function findingText({ file, position, key, problem, log, subject, offsets }: NamedFinding): string {
  const place = [file, position === undefined ? undefined : `at byte ${position}`, key && `key ${key}`];
  const what = log && [subjectText(subject, log), offsets && offsetsText(offsets)].filter(Boolean).join(', ');
  return printable([place.filter(Boolean).join(' '), what, problem].filter(Boolean).join(': '));
}

export function reportOf({ survey, owners }: Examination): Report {
  const { findings, layout, logs } = survey;
  const named = ({ listed }: FindingList): NamedFinding[] =>
    listed.map((finding) => ({ ...finding, subject: finding.log ? owners.subjectOf(finding.log) : undefined }));
  return {
    isSound: findings.damage.count === 0,
    checked: {
      files: layout.files.length,
      bytes: layout.files.reduce((sum, { size = 0 }) => sum + size, 0),
      metadataKeys: survey.metadata.entries.size,
      logs: logs.size,
      ledgers: [...logs.values()].reduce((sum, { ledgers }) => sum + ledgers.length, 0),
      entries: survey.entryCount,
    },
    damageCount: findings.damage.count,
    damage: named(findings.damage),
    notes: named(findings.notes),
  };
}

export function reportText({ checked, damage, damageCount, notes }: Report): string {
  const counts = `${counted(checked.files, 'file')} of ${checked.bytes} bytes, ${counted(checked.metadataKeys, 'metadata key')}`;
  const lines = [
    ...notes.map((note) => `harmless: ${findingText(note)}`),
    ...damage.map((finding) => `DAMAGED: ${findingText(finding)}`),
    ...(damageCount > damage.length ? [`DAMAGED: ${damageCount - damage.length} more, which are not listed`] : []),
    `Checked ${counts} and ${counted(checked.logs, 'log')}: ${damageCount === 0 ? 'no damage' : counted(damageCount, 'finding')}.`,
  ];
  return `${lines.join('\n')}\n`;
}

/** All that a repair gives up or decides, each to follow "A repair will". */
export function consequencesOf({ survey, owners, definitions, plan, followUps }: Examination): string[] {
  const nameOf = (logId: string): string => subjectText(owners.subjectOf(logId), logId);
  const lines: string[] = [];
  for (const repair of plan.logs) {
    const { log, knownEndOffset, endOffset } = repair;
    const name = nameOf(log.id);
    const known = lostRangesOf(repair).filter(([, end]) => end <= knownEndOffset);
    if (owners.subjectOf(log.id)?.kind === 'state') {
      if (known.length > 0 || endOffset > knownEndOffset)
        lines.push(`give up changes to ${name}; earlier values apply`);
      continue;
    }
    for (const [first, end] of known) lines.push(`give up ${offsetsText({ first, last: end - 1 })} of ${name}`);
    if (endOffset > knownEndOffset) {
      lines.push(`give up ${offsetsText({ first: knownEndOffset })} of ${name}, and go on at offset ${endOffset}`);
    }
    for (const { producerId, abortsFrom } of log.ledgers.flatMap(({ replay }) => replay.guesses)) {
      if (abortsFrom !== undefined)
        lines.push(`abort the transaction of producer ${producerId} from offset ${abortsFrom} of ${name}`);
    }
  }
  for (const followUp of followUps) {
    if (followUp.kind === 'delete-state')
      lines.push(`give up the offset ${quoted(followUp.key)}, whose transaction has ended`);
    if (followUp.kind !== 'end-transaction') continue;
    const { committed, producerId, logId } = followUp;
    lines.push(`${committed ? 'commit' : 'abort'} the open transaction of producer ${producerId} in ${nameOf(logId)}`);
  }
  const { lostKeys, earlierKeys, mayLackKeys } = survey.metadata;
  const definitionsLost = [...lostKeys].filter((key) => !/^(logs|unowned-ledgers)\//.test(key));
  for (const key of definitionsLost) lines.push(`give up the metadata key ${key}`);
  for (const key of earlierKeys) lines.push(`take the metadata key ${key} from the commit before the last`);
  if (mayLackKeys) lines.push('give up any metadata keys that cannot be found');
  if (mayLackKeys || definitionsLost.length > 0) {
    lines.push(
      'leave it to you to check users, permissions and ACLs before clients connect: a lost key may have barred someone',
    );
  }
  return [...lines, ...definitions.remedies].map(printable);
}
