// RabbitMQ's queues run concurrently, so some sequences have more than one right outcome: when two queues dead-letter
// into a third at once, say, or compete for a channel's prefetch. Each theme mixes only features that do not race.
import type { Dice, Weighted } from './dice.ts';
import type { Action, BindingMethod, Table } from './operations.ts';

export interface Theme {
  queues: string[];
  setUp: Action[];
  /** Where a publish goes, and the options that decide its route and its fate. */
  address(): { exchange: string; key: string; options: Table };
  consumerOptions?(): Table;
  /** Besides the publishing, consuming and settling that all themes have. */
  actions: Weighted<Action>[];
  /** Each queue is read on a channel of its own, so that no close or `multiple` sets off two queues at once. */
  hasChannelPerQueue?: boolean;
  /** Nothing is rejected or recovered. */
  onlyAcks?: boolean;
}

const QUEUES = ['@q0', '@q1', '@q2'];
const EXCHANGES = ['@x0', '@x1', '@x2'];
const EXCHANGE_TYPES = ['direct', 'fanout', 'topic', 'headers'];
const KEYS = ['a', 'a', 'b', 'a.b', 'a.b.c', 'a.', ''];
const PATTERNS = [...KEYS, '#', '*', 'a.*', 'a.#', '#.b', '*.*', '#.b.#', '*.#.c'];
const MATCH_MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

/** Some are valid and some are not. No time in them is short enough to pass during a sequence. */
const QUEUE_ARGUMENTS: Record<string, unknown[]> = {
  'x-message-ttl': [600_000, 700_000, -1, 'soon'],
  'x-expires': [600_000, 0],
  'x-max-length': [5, 6, -1, 'few'],
  'x-max-length-bytes': [100, -1],
  'x-overflow': ['drop-head', 'reject-publish', 'explode', 1],
  'x-max-priority': [2, 3, 256],
  'x-dead-letter-exchange': ['@nowhere', 7],
  'x-dead-letter-routing-key': ['a'],
  'x-single-active-consumer': [true, false, 'yes'],
  'x-queue-type': ['classic', 'unheard-of'],
  'x-queue-mode': ['lazy', 'default', 'idle'],
  'x-delivery-limit': [1],
  'x-unknown': [1, 2],
};

function headers(dice: Dice): Table {
  const value = (): unknown => dice.pick([1, 1, '1', true, null]);
  return { ...dice.maybe(50, { h: value() }), ...dice.maybe(30, { i: value() }), ...dice.maybe(20, { 'x-j': 1 }) };
}

function routing(dice: Dice): Theme {
  const declarations = EXCHANGES.map((exchange): Action => {
    const options = {
      ...dice.maybe(30, { alternateExchange: dice.pick([...EXCHANGES, '@nowhere']) }),
      ...dice.maybe(8, { internal: true }),
      ...dice.maybe(15, { autoDelete: true }),
    };
    return { method: 'exchange.declare', exchange, type: dice.pick(EXCHANGE_TYPES), options };
  });
  const made: Extract<Action, { method: BindingMethod }>[] = [];
  const bind = (): Action => {
    const [method, targets] = dice.chance(70)
      ? (['queue.bind', QUEUES] as const)
      : (['exchange.bind', EXCHANGES] as const);
    const options = dice.maybe(60, { ...headers(dice), ...dice.maybe(70, { 'x-match': dice.pick(MATCH_MODES) }) });
    const binding = {
      method,
      source: dice.pick(EXCHANGES),
      destination: dice.pick(targets),
      key: dice.pick(PATTERNS),
      options,
    };
    made.push(binding);
    return binding;
  };
  const unbind = (): Action => {
    const binding = dice.pick(made);
    return { ...binding, method: binding.method === 'queue.bind' ? 'queue.unbind' : 'exchange.unbind' };
  };
  const deadLetters = { deadLetterExchange: dice.pick(EXCHANGES), ...dice.maybe(40, { deadLetterRoutingKey: 'a' }) };
  const queues = QUEUES.map(
    (queue, index): Action => ({ method: 'queue.declare', queue, options: index === 0 ? deadLetters : {} }),
  );
  return {
    queues: QUEUES,
    setUp: [...declarations, ...queues, ...Array.from({ length: 6 }, bind)],
    address() {
      const [exchange, keys] = dice.chance(85) ? [dice.pick(EXCHANGES), KEYS] : ['', [...QUEUES, '@nowhere']];
      const copies = { ...dice.maybe(20, { CC: [dice.pick(keys)] }), ...dice.maybe(20, { BCC: [dice.pick(keys)] }) };
      const key = dice.pick(keys);
      // RabbitMQ would reorder the keys in x-death: see documented.ts.
      const usable = copies.CC && String(copies.BCC) === key ? { CC: copies.CC } : copies;
      return { exchange, key, options: { headers: headers(dice), ...usable } };
    },
    actions: [
      [8, bind],
      [6, unbind],
      [2, () => dice.pick([...declarations, ...queues])],
      [
        1,
        () => ({
          method: 'exchange.delete',
          exchange: dice.pick(EXCHANGES),
          options: dice.maybe(50, { ifUnused: true }),
        }),
      ],
    ],
  };
}

function declarations(dice: Dice): Theme {
  const queues = QUEUES.slice(0, 2);
  const exchanges = [...EXCHANGES.slice(0, 2), ...EXCHANGES.slice(0, 2), ''];
  const flags = (): Table => ({ ...dice.maybe(20, { durable: false }), ...dice.maybe(20, { autoDelete: true }) });
  const declareQueue = (): Action => {
    const [name, values] = dice.pick(Object.entries(QUEUE_ARGUMENTS));
    const options = {
      ...flags(),
      ...dice.maybe(10, { exclusive: true }),
      ...dice.maybe(60, { arguments: { [name]: dice.pick(values) } }),
    };
    return { method: 'queue.declare', queue: dice.pick([...queues, ...queues, 'amq.@q']), options };
  };
  const declareExchange = (): Action => ({
    method: 'exchange.declare',
    exchange: dice.pick([...exchanges, 'amq.@x']),
    type: dice.pick([...EXCHANGE_TYPES, 'direct', 'direct', 'direct', 'unheard-of']),
    options: {
      ...flags(),
      ...dice.maybe(10, { internal: true }),
      ...dice.maybe(15, { alternateExchange: dice.pick(['@x0', '@x1']) }),
    },
  });
  const binding = (method: BindingMethod, destinations: string[]): Action => {
    const options = dice.maybe(10, { 'x-match': dice.pick(['any', 'some', 1]) });
    return { method, source: dice.pick(exchanges), destination: dice.pick(destinations), key: 'a', options };
  };
  const badOptions = [{ expiration: 'soon' }, { expiration: '-1' }, { userId: 'nobody' }, { headers: { CC: 'a' } }];
  return {
    queues,
    setUp: [declareQueue(), declareExchange()],
    address: () => ({
      exchange: dice.pick(exchanges),
      key: dice.pick(['a', ...queues]),
      options: dice.maybe(15, dice.pick(badOptions)),
    }),
    consumerOptions: () => ({
      ...dice.maybe(30, { exclusive: true }),
      ...dice.maybe(10, { arguments: { 'x-priority': 'high' } }),
    }),
    actions: [
      [40, declareQueue],
      [25, declareExchange],
      [15, () => binding(dice.pick(['queue.bind', 'queue.bind', 'queue.unbind']), queues)],
      [8, () => binding(dice.pick(['exchange.bind', 'exchange.bind', 'exchange.unbind']), exchanges)],
      [
        6,
        () => ({
          method: 'exchange.delete',
          exchange: dice.pick(exchanges),
          options: dice.maybe(50, { ifUnused: true }),
        }),
      ],
      [
        6,
        () => ({
          method: 'queue.delete',
          queue: dice.pick(queues),
          options: dice.pick([{ ifEmpty: true }, { ifUnused: true }]),
        }),
      ],
    ],
  };
}

/** Each queue may dead-letter to the next, in a ring, so that none has two sources of dead letters. */
function ring(dice: Dice, queues: string[], features: () => Table, messageOptions: () => Table): Theme {
  const setUp = queues.map((queue, index): Action => {
    const next = queues[(index + 1) % queues.length];
    const table = {
      ...dice.maybe(70, { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': next }),
      ...dice.maybe(20, { 'x-single-active-consumer': true }),
      ...features(),
    };
    return { method: 'queue.declare', queue, options: { arguments: table } };
  });
  return {
    queues,
    setUp,
    address: () => ({ exchange: '', key: dice.pick(['@q0', ...queues]), options: messageOptions() }),
    hasChannelPerQueue: queues.length > 1,
    actions: [[2, () => dice.pick(setUp)]],
  };
}

function limits(dice: Dice, overflows: string[]): Table {
  const limit = dice.pick([{ 'x-max-length': dice.below(4) }, { 'x-max-length-bytes': 4 + dice.below(20) }]);
  return dice.maybe(50, { ...limit, ...dice.maybe(70, { 'x-overflow': dice.pick(overflows) }) });
}

function classic(dice: Dice): Theme {
  // Never with messages that expire at once: see documented.ts.
  const hasPriorities = dice.chance(40);
  const features = (): Table => ({
    ...limits(dice, ['drop-head', 'reject-publish', 'reject-publish-dlx']),
    ...dice.maybe(hasPriorities ? 75 : 0, { 'x-max-priority': 1 + dice.below(3) }),
    ...dice.maybe(15, { 'x-message-ttl': 0 }),
  });
  const messageOptions = (): Table => ({
    ...dice.maybe(50, { priority: dice.below(5) }),
    ...dice.maybe(15, { expiration: hasPriorities || dice.chance(30) ? '600000' : '0' }),
  });
  return ring(dice, QUEUES.slice(0, 2), features, messageOptions);
}

/** A quorum queue expires messages by a timer, even at a TTL of 0, so none expire here. */
function quorum(dice: Dice): Theme {
  const features = (): Table => ({
    'x-queue-type': 'quorum',
    ...dice.maybe(60, { 'x-delivery-limit': dice.below(3) }),
    ...limits(dice, ['drop-head']),
  });
  return ring(dice, QUEUES.slice(0, 2), features, () => ({}));
}

/** A requeue races with the room that it makes in the channel's prefetch. */
function prefetch(dice: Dice): Theme {
  const theme = ring(
    dice,
    ['@q0'],
    () => ({}),
    () => ({}),
  );
  return {
    ...theme,
    onlyAcks: true,
    // RabbitMQ holds back no-ack consumers too: see documented.ts.
    consumerOptions: () => ({ noAck: false }),
    actions: [[8, () => ({ method: 'basic.qos', count: dice.below(4), global: true })]],
  };
}

/** In other themes, a queue's consumers all differ in priority, so that a wrong turn does not mask their subject. */
function turns(dice: Dice): Theme {
  const theme = ring(
    dice,
    ['@q0'],
    () => ({}),
    () => ({}),
  );
  return { ...theme, consumerOptions: () => ({ priority: dice.pick([0, 0, 0, 1]) }) };
}

export const THEMES = { routing, declarations, classic, quorum, prefetch, turns };
export type ThemeName = keyof typeof THEMES;
