import type { Random } from '../../crash/random.ts';
import type { Bookie } from '../../peers/bookie.ts';
import type { BrokerSlot } from './broker-slot.ts';
import type { CutKind, TcpProxy } from './proxy.ts';
import { SESSION_TIMEOUT_MS, type Stage } from './stage.ts';

/** What a blow may fall on. The two blows of a pair are given different ones. */
export interface Targets {
  stage: Stage;
  broker: BrokerSlot;
  bookie: Bookie;
}

export interface Blow {
  describe(targets: Targets): string;
  strike(targets: Targets): unknown;
  heal(targets: Targets): unknown;
}

type Range = readonly [fromMs: number, toMs: number];

export interface Fault {
  blows: readonly Blow[];
  /** From one blow to the next. */
  apartMs?: Range;
  /** From the last blow to the healing, at least. */
  lastsMs: Range;
  /** The rest of the cluster must carry every workload before anything is healed. */
  isMasked?: true;
}

const BRIEFLY: Range = [0, 1000];
const PAST_THE_SESSION: Range = [SESSION_TIMEOUT_MS + 1000, SESSION_TIMEOUT_MS + 2000];
/** A session may survive this or not. */
const AROUND_THE_SESSION: Range = [500, SESSION_TIMEOUT_MS + 1000];
/** While the others take over from a broker that has gone silent. */
const AT_THE_TAKEOVER: Range = [SESSION_TIMEOUT_MS - 500, SESSION_TIMEOUT_MS + 500];

const stopBroker: Blow = {
  describe: ({ broker }) => `SIGTERM ${broker.name}`,
  strike: ({ broker }) => broker.stop(),
  heal: ({ broker }) => broker.start(),
};

const killBroker: Blow = {
  describe: ({ broker }) => `kill -9 ${broker.name}`,
  strike: ({ broker }) => broker.kill(),
  heal: ({ broker }) => broker.start(),
};

const pauseBroker: Blow = {
  describe: ({ broker }) => `SIGSTOP ${broker.name}`,
  strike: ({ broker }) => broker.process.pause(),
  heal: ({ broker }) => broker.process.resume(),
};

const killBookie: Blow = {
  describe: ({ bookie }) => `kill -9 bookie ${bookie.id}`,
  strike: ({ bookie }) => bookie.kill(),
  heal: ({ bookie }) => bookie.start(),
};

const pauseBookie: Blow = {
  describe: ({ bookie }) => `SIGSTOP bookie ${bookie.id}`,
  strike: ({ bookie }) => bookie.pause(),
  heal: ({ bookie }) => bookie.resume(),
};

const killZooKeeper: Blow = {
  describe: () => 'kill -9 ZooKeeper',
  strike: ({ stage }) => stage.storage.zooKeeper.kill(),
  heal: ({ stage }) => stage.storage.zooKeeper.start(),
};

const pauseZooKeeper: Blow = {
  describe: () => 'SIGSTOP ZooKeeper',
  strike: ({ stage }) => stage.storage.zooKeeper.pause(),
  heal: ({ stage }) => stage.storage.zooKeeper.resume(),
};

const cutZooKeeper = (kind: CutKind): Blow => ({
  describe: ({ broker }) => `${kind} between ${broker.name} and ZooKeeper`,
  strike: ({ stage, broker }) => stage.zooKeeperLinks.get(broker)?.cut(kind),
  heal: ({ stage, broker }) => stage.zooKeeperLinks.get(broker)?.mend(),
});

function cutBookies(kind: CutKind, which: 'all bookies' | 'a bookie' = 'all bookies'): Blow {
  const linksOf = ({ stage, bookie }: Targets): TcpProxy[] =>
    [...stage.bookieLinks].filter(([id]) => which === 'all bookies' || id === bookie.id).map(([, link]) => link);
  return {
    describe: ({ broker }) => `${kind} between ${broker.name} and ${which}`,
    strike: (targets) => Promise.all(linksOf(targets).map((link) => link.cut(kind, targets.broker.process.pid))),
    heal: (targets) => linksOf(targets).map((link) => link.mend()),
  };
}

export const FAULTS = {
  'broker-stop': { blows: [stopBroker], lastsMs: BRIEFLY, isMasked: true },
  'broker-kill': { blows: [killBroker], lastsMs: BRIEFLY, isMasked: true },
  'broker-pause': { blows: [pauseBroker], lastsMs: PAST_THE_SESSION },
  'bookie-kill': { blows: [killBookie], lastsMs: BRIEFLY, isMasked: true },
  'bookie-pause': { blows: [pauseBookie], lastsMs: AROUND_THE_SESSION, isMasked: true },
  'zookeeper-kill': { blows: [killZooKeeper], lastsMs: [0, SESSION_TIMEOUT_MS] },
  'zookeeper-pause': { blows: [pauseZooKeeper], lastsMs: AROUND_THE_SESSION },
  'zookeeper-black-hole': { blows: [cutZooKeeper('black hole')], lastsMs: PAST_THE_SESSION },
  'zookeeper-reset': { blows: [cutZooKeeper('reset')], lastsMs: AROUND_THE_SESSION },
  'bookies-black-hole': { blows: [cutBookies('black hole')], lastsMs: [1000, 2 * SESSION_TIMEOUT_MS] },
  'bookies-reset': { blows: [cutBookies('reset')], lastsMs: [200, SESSION_TIMEOUT_MS] },
  'broker-and-bookie-kill': { blows: [killBookie, killBroker], lastsMs: BRIEFLY, isMasked: true },
  'kill-at-takeover': { blows: [pauseBroker, killBroker], apartMs: AT_THE_TAKEOVER, lastsMs: BRIEFLY },
  'stop-without-zookeeper': { blows: [pauseZooKeeper, stopBroker], lastsMs: BRIEFLY },
  'takeover-without-a-bookie': {
    blows: [cutBookies('black hole', 'a bookie'), cutZooKeeper('reset')],
    lastsMs: PAST_THE_SESSION,
  },
  'two-bookies-out': { blows: [pauseBookie, killBookie], lastsMs: BRIEFLY },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
export const FAULT_NAMES = Object.keys(FAULTS) as FaultName[];

export function shuffled<T>(items: readonly T[], random: Random): T[] {
  const rest = [...items];
  return items.flatMap(() => rest.splice(random(rest.length), 1));
}

/** Every kind comes once before any comes again. */
export function planFaults(names: readonly FaultName[], count: number, random: Random): FaultName[] {
  const rounds = Array.from({ length: Math.ceil(count / names.length) }, () => shuffled(names, random));
  return rounds.flat().slice(0, count);
}

export function pickMs(random: Random, [fromMs, toMs]: Range = BRIEFLY): number {
  return fromMs + random(toMs - fromMs + 1);
}
