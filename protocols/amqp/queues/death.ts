import type { NewRecord } from '../../../storage/records/record.ts';
import type { Routable } from '../exchanges/router.ts';
import { type FieldTable, type FieldValue, integerOf, textField, textOf } from '../wire/field-value.ts';
import { readHeaders, withProperties } from '../wire/properties.ts';
import { expirationMsOf, withHeaders } from '../wire/property-edits.ts';
import { Reader } from '../wire/reader.ts';
import { Writer } from '../wire/writer.ts';
import type { DeadLetterSettings } from './queue-settings.ts';
import { asDeadLetter, type TravelledMessage, toRecord, withBlindKeys } from './stored-message.ts';

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

export interface Death {
  readonly queue: string;
  readonly reason: DeathReason;
  readonly nowMs: number;
}

export interface DeadLetter extends Routable {
  readonly record: NewRecord;
  /** The entries of its `x-death`, newest first. */
  readonly deaths: readonly FieldTable[];
}

/** Where a message was sent when it reached the queue that it dies in. */
interface Origin {
  readonly exchange: string;
  readonly routingKeys: readonly string[];
  readonly expirationMs: number | undefined;
}

const itemsOf = (field: FieldValue | undefined): readonly FieldValue[] => (field?.type === 'A' ? field.value : []);
const textsOf = (field: FieldValue | undefined): string[] => itemsOf(field).flatMap((item) => textOf(item) ?? []);
const tablesOf = (field: FieldValue | undefined): FieldTable[] =>
  itemsOf(field).flatMap((item) => (item.type === 'F' ? [item.value] : []));

export interface LastDeath extends Pick<Origin, 'exchange' | 'routingKeys'> {
  readonly queue: string;
  readonly reason: string;
  readonly count: number;
}

/** What the newest entry of `x-death` says, whoever wrote it. */
export function lastDeathOf(headers: FieldTable): LastDeath | undefined {
  const [entry] = tablesOf(headers.get('x-death'));
  const queue = textOf(entry?.get('queue'));
  if (!entry || queue === undefined) return undefined;
  const count = entry.get('count');
  return {
    queue,
    reason: textOf(entry.get('reason')) ?? '',
    count: (count && integerOf(count)) ?? 1,
    exchange: textOf(entry.get('exchange')) ?? '',
    routingKeys: textsOf(entry.get('routing-keys')),
  };
}

function firstEntry({ queue, reason, nowMs }: Death, origin: Origin): FieldTable {
  const entry = new Map<string, FieldValue>();
  if (origin.expirationMs !== undefined) entry.set('original-expiration', textField(`${origin.expirationMs}`));
  return entry
    .set('count', { type: 'l', value: 1n })
    .set('reason', textField(reason))
    .set('queue', textField(queue))
    .set('time', { type: 'T', value: BigInt(Math.floor(nowMs / 1000)) })
    .set('exchange', textField(origin.exchange))
    .set('routing-keys', { type: 'A', value: origin.routingKeys.map(textField) });
}

/** A death that has happened before moves to the front, and only its count changes. */
function withDeath(earlier: readonly FieldTable[], death: Death, origin: Origin): FieldTable[] {
  const same = earlier.find(
    (entry) => textOf(entry.get('queue')) === death.queue && textOf(entry.get('reason')) === death.reason,
  );
  const count = same?.get('count');
  if (!same || !count) return [firstEntry(death, origin), ...earlier];
  const repeated = new Map(same).set('count', { type: 'l', value: BigInt((integerOf(count) ?? 0) + 1) });
  return [repeated, ...earlier.filter((entry) => entry !== same)];
}

function deathHeaders(deaths: readonly FieldTable[], death: Death, origin: Origin, isFirst: boolean): FieldTable {
  const headers = new Map<string, FieldValue>();
  headers.set('x-death', { type: 'A', value: deaths.map((value) => ({ type: 'F', value })) });
  for (const which of isFirst ? ['first', 'last'] : ['last']) {
    headers.set(`x-${which}-death-exchange`, textField(origin.exchange));
    headers.set(`x-${which}-death-queue`, textField(death.queue));
    headers.set(`x-${which}-death-reason`, textField(death.reason));
  }
  return headers;
}

/** The message as it goes to the dead-letter exchange. An `x-death` that a client published is replaced. */
export function toDeadLetter(message: TravelledMessage, death: Death, target: DeadLetterSettings): DeadLetter {
  const { content, hasDied } = message;
  const address = new Reader(content.address);
  const exchange = address.looseShortString();
  const storedRoutingKey = content.address.subarray(address.position);
  const routingKey = address.looseShortString();
  const headers = readHeaders(content.properties);
  // A dead letter was routed by the keys that its last queue gave it, whatever its `CC` header still says.
  const copyKeys = message.usesCopyKeys ? textsOf(headers.get('CC')) : [];
  const origin = { exchange, routingKeys: [routingKey, ...copyKeys], expirationMs: expirationMsOf(content.properties) };
  const deaths = withDeath(hasDied ? tablesOf(headers.get('x-death')) : [], death, origin);
  const timeless = withProperties(content.properties, { expiration: undefined });
  const properties = withHeaders(timeless, deathHeaders(deaths, death, origin, !hasDied));

  const keepsKeys = target.routingKey === undefined;
  const newAddress = new Writer();
  newAddress.shortString(target.exchange);
  if (keepsKeys) newAddress.bytes(storedRoutingKey);
  else newAddress.shortString(target.routingKey);
  const blindKeys = keepsKeys ? message.blindKeys : [];
  const otherKeys = keepsKeys ? [...copyKeys, ...blindKeys] : [];
  const record = withBlindKeys(toRecord(newAddress.finish(), properties, content.body, death.nowMs), blindKeys);
  return {
    record: asDeadLetter(record, keepsKeys && message.usesCopyKeys),
    deaths,
    properties,
    routingKey: target.routingKey ?? routingKey,
    copyKeys: otherKeys.length > 0 ? otherKeys : undefined,
  };
}

/** Whether the letter has died in this queue, and no consumer has rejected it then or since. It would circle for ever. */
export function closesCycle({ deaths }: DeadLetter, queueName: string): boolean {
  for (const entry of deaths) {
    if (textOf(entry.get('reason')) === 'rejected') return false;
    if (textOf(entry.get('queue')) === queueName) return true;
  }
  return false;
}
