import type { BrokerView } from '../../handler.ts';
import type { Command } from '../wire/commands.ts';
import type { Consumer } from './consumer.ts';
import { TYPE_NAMES } from './mode.ts';
import type { Subscription } from './subscription.ts';

type Stats = Omit<Command<'consumerStatsResponse'>, 'type' | 'requestId'>;

/** Rates are averages since the consumer last asked, so that an idle consumer needs no timer. */
export class ConsumerMeter {
  readonly #broker: BrokerView;
  readonly #consumer: Consumer;
  readonly #connectedAtMs: number;
  #sinceMs: number;
  #before: Consumer['totals'];

  constructor(broker: BrokerView, consumer: Consumer) {
    this.#broker = broker;
    this.#consumer = consumer;
    this.#connectedAtMs = broker.messageClock.nowMs();
    this.#sinceMs = broker.livenessClock.nowMs();
    this.#before = { ...consumer.totals };
  }

  read({ backlog, mode }: Subscription): Stats {
    const { totals, session, name, permits, unackedCount, isBlockedOnUnacked } = this.#consumer;
    const nowMs = this.#broker.livenessClock.nowMs();
    const seconds = Math.max(nowMs - this.#sinceMs, 1) / 1000;
    const before = this.#before;
    const rateOf = (total: keyof typeof totals): number => (totals[total] - before[total]) / seconds;
    this.#sinceMs = nowMs;
    this.#before = { ...totals };
    const { host, port } = session.client.remote;
    return {
      messageRateOut: rateOf('sent'),
      throughputOut: rateOf('sentBytes'),
      messageRateRedeliver: rateOf('redelivered'),
      messageAckRate: rateOf('acknowledged'),
      consumerName: name,
      availablePermits: Math.max(permits, 0),
      unackedMessages: unackedCount,
      blockedOnUnackedMessages: isBlockedOnUnacked,
      address: `${host}:${port}`,
      connectedSince: new Date(this.#connectedAtMs).toISOString(),
      subscriptionType: mode && TYPE_NAMES[mode.type],
      backlog: backlog.readyCount + backlog.unacknowledgedCount,
    };
  }
}
