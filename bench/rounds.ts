import { hasFootprint, hasRun, type ProcessKey, type Results } from './results.ts';
import type { Turn } from './schedule.ts';
import type { Recorder } from './turn.ts';

function processKey({ broker, protocol, durability, round }: Turn): ProcessKey {
  return { broker: broker.name, protocol, durability, round };
}

/** The turn without the rows that `results` has already. */
function remainder(turn: Turn, results: Results): Turn {
  const { broker, round } = turn;
  return { ...turn, rows: turn.rows.filter(({ name }) => !hasRun(results, { row: name, broker: broker.name, round })) };
}

export function isPending(turn: Turn, results: Results): boolean {
  return remainder(turn, results).rows.length > 0 || !hasFootprint(results, processKey(turn));
}

/**
 * Measures whatever `results` lacks, and saves after each figure. A failed row ends its broker's process, whose state
 * is then unknown, so the rest of its turn gets a new one.
 */
export async function completeTurns(
  turns: Iterable<Turn>,
  results: Results,
  take: (turn: Turn, recorder: Recorder) => Promise<void>,
  save: () => void,
): Promise<void> {
  for (const turn of turns) {
    if (!isPending(turn, results)) continue;
    const key = processKey(turn);
    const recorder: Recorder = {
      footprint: (footprint) => {
        if (!hasFootprint(results, key)) results.footprints.push({ ...key, ...footprint });
        save();
      },
      outcome: (row, outcome) => {
        results.runs.push({ row: row.name, broker: key.broker, round: key.round, ...outcome });
        save();
      },
    };
    do await take(remainder(turn, results), recorder);
    while (remainder(turn, results).rows.length > 0);
  }
}
