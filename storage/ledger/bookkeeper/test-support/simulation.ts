import assert from 'node:assert/strict';
import type { LedgerStore } from '../../ledger-store.ts';
import { holdsExactly, newLedger } from '../../test-support/ledgers.ts';
import type { Quorums } from '../metadata/ledger-metadata.ts';
import { LedgerTrial } from './ledger-trial.ts';
import { NO_FAULTS, SimulatedCluster } from './simulated-cluster.ts';

const LEDGERS = 4;
const STORES = 3;
/** Far beyond every deadline of the client, one after another. */
const TIME_LIMIT_MS = 3_600_000;
/** Long enough for requests that were dropped to time out, and for bookies to be tried again. */
const CALM_MS = 25_000;

const QUORUMS = [
  [3, 3, 2],
  [3, 3, 2],
  [3, 3, 2],
  [3, 2, 2],
  [3, 3, 3],
  [4, 3, 2],
  [2, 2, 1],
  [5, 5, 3],
] as const;

/** Those listed twice are twice as likely. */
const STRIKES = [
  'crash',
  'crash',
  'power cut',
  'reset',
  'freeze',
  'read-only',
  'move',
  'move',
  'join',
  'sessions',
] as const;

/** Strikes bookies and moves copies, until `isOver`. */
async function causeTrouble(cluster: SimulatedCluster, trials: LedgerTrial[], isOver: () => boolean): Promise<void> {
  const { dice, time, tree } = cluster;
  const later = (action: () => void): void => {
    time.setTimer(dice.pick([5, 50, 500, 12_000]), action);
  };
  for (let strikes = dice.pick([0, 2, 6, 15]); strikes > 0 && !isOver(); strikes--) {
    await time.sleep(dice.between(1, 80));
    const bookie = dice.pick(cluster.bookies);
    const strike = dice.pick(STRIKES);
    if (strike === 'crash' || strike === 'power cut') {
      const victims = strike === 'crash' ? [bookie] : [...cluster.bookies];
      for (const victim of victims) {
        victim.crash();
        if (dice.chance(0.5)) cluster.unregister(victim);
      }
      later(() => {
        for (const victim of victims) cluster.start(victim);
      });
    } else if (strike === 'reset') {
      bookie.dropConnections();
    } else if (strike === 'freeze') {
      bookie.isFrozen = true;
      later(() => bookie.thaw());
    } else if (strike === 'read-only') {
      bookie.isReadOnly = true;
      later(() => Object.assign(bookie, { isReadOnly: false }));
    } else if (strike === 'move') {
      for (const { id, events } of trials) {
        const { segments = [], ensembleSize = 0 } = cluster.metadataOf(id) ?? {};
        const [segment, place] = [dice.between(0, segments.length - 1), dice.between(0, ensembleSize - 1)];
        if (cluster.moveCopies(id, segment, place, bookie)) events.push('copies moved');
      }
    } else if (strike === 'join') {
      cluster.addBookie();
    } else {
      tree.fireWatchers();
    }
  }
}

function chooseFaults({ dice, faults, bookies }: SimulatedCluster, { ackQuorum }: Quorums): void {
  faults.drops = dice.pick([0, 0, 0.002, 0.02]);
  faults.delays = dice.pick([0.05, 0.3, 0.6]);
  faults.delayMs = dice.pick([10, 60, 300]);
  faults.zooKeeperFailures = dice.pick([0, 0.05, 0.3]);
  faults.staleReads = dice.pick([0, 0.8]);
  for (const bookie of bookies) bookie.journalMs = dice.pick([1, 3, 30]);
  if (dice.chance(0.2)) dice.pick(bookies).maxJournalQueue = 2;
  // Damage to an entry's only copy is a loss that no client can prevent.
  if (ackQuorum > 1 && dice.chance(0.2)) dice.pick(bookies).damagesReads = true;
}

async function play(cluster: SimulatedCluster, quorums: Quorums): Promise<string[]> {
  const { dice, time } = cluster;
  const stores = await Promise.all(Array.from({ length: STORES }, () => cluster.openStore(quorums)));
  const [owner, ...others] = stores as [LedgerStore, ...LedgerStore[]];
  const ids = await Promise.all(Array.from({ length: LEDGERS }, () => owner.allocateId()));
  const trials = ids.map((id) => new LedgerTrial(id, cluster, quorums));

  chooseFaults(cluster, quorums);
  let isOver = false;
  const trouble = causeTrouble(cluster, trials, () => isOver);
  const recoverLater = async (trial: LedgerTrial, store: LedgerStore): Promise<void> => {
    await time.sleep(dice.between(0, dice.pick([30, 300, 300, 1000, 15_000])));
    await trial.recover(store);
  };
  await Promise.all(trials.flatMap((trial) => [trial.write(owner), ...others.map((it) => recoverLater(trial, it))]));
  isOver = true;
  await trouble;

  Object.assign(cluster.faults, NO_FAULTS);
  for (const bookie of cluster.bookies) bookie.damagesReads = false;
  await time.sleep(CALM_MS);
  for (const store of stores) await Promise.all(trials.map((trial) => trial.verify(store)));
  const fresh = await newLedger(owner);
  await fresh.append(10);
  assert.ok(await holdsExactly(dice.pick(stores), [fresh]), 'a new ledger works once the faults have ended');
  await time.sleep(CALM_MS);
  for (const trial of trials) trial.checkCopies(quorums.writeQuorum);
  assert.equal(time.pendingTimers, 1, 'idle stores hold no timer, so only the time limit is left');
  assert.ok(stores.every(({ failure }) => failure === undefined));
  await Promise.all(stores.map((store) => store.close()));

  const hasChanged = ids.some((id) => (cluster.metadataOf(id)?.segments.length ?? 0) > 1);
  const requests = cluster.bookies.map(({ requestCount }) => requestCount);
  const summary = `${requests} requests by ${time.nowMs()} ms`;
  return [...trials.flatMap(({ events }) => events), ...(hasChanged ? ['ensemble changed'] : []), summary];
}

/**
 * Runs real clients against simulated bookies: first with faults, when nothing may be lost, and then without, when
 * everything must work again. Resolves to what happened, which the seed alone decides.
 */
export async function simulate(seed: number): Promise<string[]> {
  const cluster = new SimulatedCluster(0, seed);
  const [ensembleSize, writeQuorum, ackQuorum] = cluster.dice.pick(QUORUMS);
  for (let left = ensembleSize + cluster.dice.between(0, 2); left > 0; left--) cluster.addBookie();
  const overdue = cluster.time.sleep(TIME_LIMIT_MS).then(() => assert.fail('a call never ended'));
  try {
    return await Promise.race([play(cluster, { ensembleSize, writeQuorum, ackQuorum }), overdue]);
  } catch (cause) {
    throw new Error(`Seed ${seed}: ${(cause as Error).message}`, { cause });
  } finally {
    cluster.time.stop();
  }
}
