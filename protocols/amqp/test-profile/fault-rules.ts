import type { Subject, TestControls } from '../../interceptor.ts';
import { REPLY_CODES, type ReplyName } from '../wire/errors.ts';
import { REQUEST_TYPES } from './requests.ts';

const REPLY_NAMES = Object.keys(REPLY_CODES) as ReplyName[];

/** The specification spells `NOT_FOUND` as `not-found`. */
export function replyNameOf(code: string | number | undefined): ReplyName | undefined {
  const wanted = String(code).toUpperCase().replaceAll('-', '_');
  return REPLY_NAMES.find((name) => name === wanted || String(REPLY_CODES[name]) === wanted);
}

const NAMES_QUEUES = /^queue\.|^basic\.(?!qos$)/;
const NAMES_AN_EXCHANGE = /^exchange\.|^queue\.(?:un)?bind$|^basic\.publish$/;

export function subjectsOf(type: string): Subject[] {
  const subjects: Subject[] = NAMES_QUEUES.test(type) ? ['queue', 'topic'] : [];
  return NAMES_AN_EXCHANGE.test(type) ? [...subjects, 'exchange'] : subjects;
}

export const refusalOf: TestControls['refusalOf'] = (type, { kind, code }) => {
  if (!REQUEST_TYPES.includes(type)) return `AMQP clients send no ${type}`;
  if ((kind === 'nack' || kind === 'block') && type !== 'basic.publish') return `${kind} applies only to basic.publish`;
  if (kind !== 'error') return undefined;
  if (type === 'channel.close' || type === 'connection.close') return `${type} cannot be answered with an error`;
  const isBeforeTuning = type === 'connection.start-ok' || type === 'connection.tune-ok';
  if (isBeforeTuning && replyNameOf(code) !== 'ACCESS_REFUSED')
    return `${type} can be refused only with ACCESS_REFUSED`;
  if (replyNameOf(code)) return undefined;
  return `AMQP has no reply code ${code}; it has ${REPLY_NAMES.map((name) => `${name} (${REPLY_CODES[name]})`).join(', ')}`;
};
