import assert from 'node:assert/strict';
import { rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Dice } from '../../../compat-tests/fuzz/dice.ts';
import { lostRangesOf } from '../../../storage/repair/plan.ts';
import type { Examination } from '../examine.ts';
import { consequencesOf, reportOf, reportText } from '../report.ts';
import {
  copyOf,
  editFile,
  examineQuietly,
  filesIn,
  type LogContent,
  readSample,
  repairQuietly,
  TRANSACTIONAL,
} from './sample-directory.ts';

type Content = Map<string, LogContent>;

/** A journal that loses its last group loses the proof that the rest was synced, and then looks torn. */
const VOUCHING_BYTES = 31;

function inflict(root: string, dice: Dice): string {
  const files = [...filesIn(root)].filter(([name]) => /checkpoint|\.ledgers|\.journal/.test(name));
  const [name, { length }] = dice.pick([...files, ...files.filter(([each]) => each.endsWith('.journal'))]);
  const path = join(root, name);
  const isJournal = name.endsWith('.journal');
  const limit = length - (isJournal ? VOUCHING_BYTES : 0);
  const at = dice.below(limit);
  const kind = dice.pick(['bit', 'bit', 'bit', 'zeroes', 'noise', ...(isJournal ? [] : ['cut', 'gone'])]);
  const end = Math.min(at + 1 + dice.below(600), limit);
  if (kind === 'bit') editFile(path, (bytes) => bytes.writeUInt8(bytes[at] ^ (1 << dice.below(8)), at));
  if (kind === 'zeroes') editFile(path, (bytes) => bytes.fill(0, at, end));
  if (kind === 'noise') editFile(path, (bytes) => dice.bytes(end - at).copy(bytes, at));
  if (kind === 'cut') truncateSync(path, at);
  if (kind === 'gone') rmSync(path);
  return `${kind} in ${name} at ${at}`;
}

function compare(before: Content, after: Content, { plan, followUps }: Examination, isOneBit: boolean): void {
  let lostCount = 0;
  for (const [id, original] of before) {
    const { endOffset, stableOffset, values } = after.get(id) as LogContent;
    assert.ok(endOffset >= original.endOffset, `${id} would use offset ${endOffset} again`);
    assert.equal(stableOffset, endOffset, `${id} has a transaction that never ends`);
    for (const [offset, value] of values) assert.equal(value, original.values.get(offset), `${id} at ${offset}`);
    const repair = plan.logs.find(({ log }) => log.id === id);
    const ranges = repair ? lostRangesOf(repair) : [];
    const abortedFrom = (repair?.log.ledgers ?? []).flatMap(({ replay }) =>
      replay.guesses.map((each) => each.abortsFrom),
    );
    const hasLooseEnd = id === TRANSACTIONAL && followUps.some(({ kind }) => kind === 'end-transaction');
    for (const offset of original.values.keys()) {
      if (values.has(offset) || abortedFrom.includes(offset) || hasLooseEnd) continue;
      const isAnnounced = ranges.some(([start, end]) => start <= offset && offset < end);
      assert.ok(isAnnounced, `${id} has lost offset ${offset} without a word`);
      lostCount++;
    }
  }
  assert.ok(!isOneBit || lostCount <= 2, `one bit cost ${lostCount} records, and no batch has more than two`);
}

/** Damages a copy of the sample, repairs it, and throws if a promise is broken. Resolves to whether damage was found. */
export async function runDamageTrial(sample: string, before: Content, root: string, seed: number): Promise<boolean> {
  const dice = Dice.family('damage', '')(seed);
  copyOf(sample, root);
  const harms = dice.list(1, dice.chance(70) ? 1 : 3, () => inflict(root, dice));
  const examination = await examineQuietly(root);
  const report = reportOf(examination);
  try {
    if (!report.isSound) {
      await repairQuietly(root, examination);
      const second = reportOf(await examineQuietly(root));
      assert.ok(second.isSound, `after the repair: ${reportText(second)}`);
    }
    compare(before, await readSample(root), examination, harms.length === 1 && harms[0].startsWith('bit'));
  } catch (cause) {
    const story = [...harms, reportText(report), ...consequencesOf(examination)].join('\n');
    throw new Error(`seed ${seed}: ${(cause as Error).message}\n${story}`, { cause });
  }
  return !report.isSound;
}
