import { seededRandom } from '../crash/random.ts';
import { Dice, type Weighted } from './dice.ts';
import { type Action, CHANNEL_COUNT, type Operation, type Table } from './operations.ts';
import { THEMES, type Theme, type ThemeName } from './themes.ts';

const RANDOM_OPERATIONS = 30;
/** Quorum queues are the slowest to declare and to wait for. */
const THEME_SHARES: Record<ThemeName, number> = {
  routing: 3,
  declarations: 2,
  classic: 4,
  quorum: 1,
  prefetch: 1,
  turns: 1,
};
const PROPERTIES: Table[] = [
  { contentType: 'text/plain', contentEncoding: 'identity' },
  { messageId: 'id', correlationId: '', replyTo: 'replies' },
  { timestamp: 17, type: 'kind', appId: 'app' },
];

export interface Sequence {
  theme: ThemeName;
  operations: Operation[];
}

/** The same seed and index always give the same sequence. */
export function generate(seed: string, index: number): Sequence {
  const dice = new Dice(seededRandom(seed, `sequence ${index}`));
  const name = dice.weighted(Object.entries(THEME_SHARES).map(([key, share]) => [share, () => key as ThemeName]));
  const theme = THEMES[name](dice);
  const channels = Array.from({ length: CHANNEL_COUNT }, (_, channel) => channel);
  const mode = dice.pick(['confirm.select', 'confirm.select', 'confirm.select', 'tx.select'] as const);
  const settling = theme.onlyAcks ? [] : refusals(dice);
  const actions = [...theme.actions, ...messageActions(dice, theme), ...settling, ...channelActions(dice, mode)];
  const onFirstChannel = (action: Action): Operation => ({ channel: 0, ...action });
  const onSomeChannel = (action: Action): Operation => {
    const isPinned = theme.hasChannelPerQueue && (action.method === 'basic.get' || action.method === 'basic.consume');
    return { channel: isPinned ? theme.queues.indexOf(action.queue) : dice.pick([0, ...channels]), ...action };
  };
  const operations: Operation[] = [
    ...[...theme.setUp, { method: mode }].map(onFirstChannel),
    ...channels.flatMap((channel): Operation[] =>
      dice.chance(60) ? [{ channel, method: 'basic.qos', count: 1 + dice.below(2), global: false }] : [],
    ),
    ...Array.from({ length: RANDOM_OPERATIONS }, () => onSomeChannel(dice.weighted(actions))),
    // These bring out whatever the brokers still hold.
    ...channels.map((channel): Operation => ({ channel, method: 'channel.close' })),
    ...theme.queues.map((queue) => onFirstChannel({ method: 'get until empty', queue })),
  ];
  return { theme: name, operations };
}

function messageActions(dice: Dice, theme: Theme): Weighted<Action>[] {
  let serial = 0;
  const consumed = new Set<string>();
  const queue = (): string => dice.pick(theme.queues);
  const nth = (): number => dice.below(4);
  const publish = (): Action => {
    const { exchange, key, options } = theme.address();
    const extras = {
      ...dice.maybe(40, { mandatory: true }),
      ...dice.maybe(20, { persistent: true }),
      ...dice.maybe(20, dice.pick(PROPERTIES)),
    };
    const body = `m${serial++}${'.'.repeat(dice.pick([0, 0, 3, 9]))}`;
    return { method: 'basic.publish', exchange, key, body, options: { ...options, ...extras } };
  };
  const consume = (): Action => {
    const name = queue();
    const rank = consumed.has(name) ? { priority: (serial + 1) * dice.pick([-1, 1]) } : {};
    consumed.add(name);
    const options = { ...rank, ...dice.maybe(15, { noAck: true }), ...theme.consumerOptions?.() };
    return { method: 'basic.consume', queue: name, tag: `c${serial++}`, options };
  };
  return [
    [40, publish],
    [8, consume],
    [12, () => ({ method: 'basic.get', queue: queue(), options: dice.maybe(15, { noAck: true }) })],
    [theme.onlyAcks ? 20 : 6, () => ({ method: 'basic.ack', nth: nth(), options: dice.maybe(30, { multiple: true }) })],
    [3, () => ({ method: 'basic.cancel', nth: nth() })],
    [1, () => ({ method: 'queue.purge', queue: queue() })],
    [
      1,
      () => ({
        method: 'queue.delete',
        queue: queue(),
        options: dice.pick([{}, { ifEmpty: true }, { ifUnused: true }]),
      }),
    ],
  ];
}

function refusals(dice: Dice): Weighted<Action>[] {
  const fate = (): Table => ({ requeue: dice.chance(50) });
  return [
    [
      9,
      () => ({
        method: 'basic.nack',
        nth: dice.below(4),
        options: { ...fate(), ...dice.maybe(30, { multiple: true }) },
      }),
    ],
    [7, () => ({ method: 'basic.reject', nth: dice.below(4), options: fate() })],
    [2, () => ({ method: 'basic.recover' })],
  ];
}

function channelActions(dice: Dice, mode: 'confirm.select' | 'tx.select'): Weighted<Action>[] {
  return [
    [2, () => ({ method: 'basic.qos', count: dice.below(3), global: false })],
    [2, () => ({ method: 'channel.close' })],
    [3, () => ({ method: mode })],
    [1, () => ({ method: dice.pick(['ack an unknown tag', 'confirm.select', 'tx.select', 'tx.commit'] as const) })],
    [mode === 'tx.select' ? 16 : 0, () => ({ method: dice.pick(['tx.commit', 'tx.commit', 'tx.rollback'] as const) })],
  ];
}
