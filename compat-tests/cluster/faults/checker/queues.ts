import type { History, QueueCall } from '../history.ts';
import { type Anomaly, groupBy } from './anomaly.ts';

/**
 * No publish is ever repeated, and each queue has one consumer at a time and is drained at the end. AMQP may deliver a
 * message again until its ack is settled, but must flag it, and owes an order only to what it does not flag.
 */
export function* checkQueues(history: History): Generator<Anomaly> {
  const calls = history.filter(
    (one): one is QueueCall => one.f === 'publish' || one.f === 'deliver' || one.f === 'ack',
  );
  for (const [where, ofStream] of groupBy(calls, ({ stream }) => stream)) yield* checkStream(where, ofStream);
}

function* checkStream(where: string, calls: QueueCall[]): Generator<Anomaly> {
  const published = new Map<string, { publisher: string; turn: number }>();
  const [confirmed, delivered, settled] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const lastTurns = new Map<string, number>();
  for (const [turn, { f, type, process, value, redelivered }] of calls.entries()) {
    if (f === 'publish' && type === 'invoke') published.set(value, { publisher: process, turn });
    if (f === 'publish' && type === 'ok') confirmed.add(value);
    if (f === 'ack' && type === 'ok') settled.add(value);
    if (f !== 'deliver') continue;
    const origin = published.get(value);
    if (!origin) yield { kind: 'never written', where, detail: value };
    else if (settled.has(value)) yield { kind: 'back after its ack', where, detail: `${value} reached ${process}` };
    else if (!redelivered && delivered.has(value)) {
      yield { kind: 'duplicate', where, detail: `${value} reached ${process} again, and was not flagged` };
    } else if (!redelivered) {
      if (origin.turn < (lastTurns.get(origin.publisher) ?? -1)) {
        yield { kind: 'reordering', where, detail: `${value} reached ${process} after a later message` };
      }
      lastTurns.set(origin.publisher, origin.turn);
    }
    delivered.add(value);
  }
  for (const value of confirmed) {
    if (!delivered.has(value)) yield { kind: 'lost write', where, detail: `${value} was confirmed` };
  }
}
