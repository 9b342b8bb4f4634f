const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export const count = (value: number): string => WHOLE.format(value);

export const rate = (value: number): string => COMPACT.format(Math.round(value * 10) / 10);

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export function size(bytes: number): string {
  let unit = 0;
  while (bytes >= 1000 * 1024 ** unit && unit < BYTE_UNITS.length - 1) unit++;
  return `${THREE_DIGITS.format(unit === 0 ? Math.round(bytes) : bytes / 1024 ** unit)} ${BYTE_UNITS[unit]}`;
}

export function duration(seconds: number): string {
  const whole = Math.max(0, Math.floor(seconds));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86_400) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
  return `${count(Math.floor(whole / 86_400))} d ${Math.floor(whole / 3600) % 24} h`;
}

export const latency = (ms: number): string =>
  ms < 1000 ? `${THREE_DIGITS.format(ms)} ms` : `${THREE_DIGITS.format(ms / 1000)} s`;

/** In the browser's zone, in an order that reads the same in every country. A producer may stamp any number. */
export function moment(timeMs: number): string {
  const local = new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000);
  if (timeMs < 0 || Number.isNaN(local.getTime())) return String(timeMs);
  return local.toISOString().slice(0, -5).replace('T', ' ');
}

/** What takes no room, turns the text around, or passes for a plain space. Joiners are part of ordinary writing. */
const UNSEEN = /(?![ \u200c\u200d])[\p{Cc}\p{Cf}\p{Z}]/gu;

/** A name that would look like another, or like nothing, is quoted and spelt out. */
export function shownName(name: string): string {
  if (!/^$|^[ "]| $| {2}/.test(name) && name.search(UNSEEN) < 0) return name;
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(name)
    .replace(UNSEEN, (character) => character.split('').map(escaped).join(''))
    .replace(/(?<= ) /g, escaped);
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** The API's reasons are clauses. One may begin with a name, whose case must not change. */
export function sentence(text: string): string {
  const ended = /[.!?]$/.test(text) ? text : `${text}.`;
  return /^(an?|the|there|this|that|it|its|no|only|you|your|wrong) /.test(text) ? capitalized(ended) : ended;
}

export const PROTOCOL_NAMES = new Map([
  ['kafka', 'Kafka'],
  ['amqp', 'AMQP'],
  ['native', 'Native'],
]);

export const protocolName = (protocol: string): string =>
  PROTOCOL_NAMES.get(protocol) ?? (protocol === 'http' ? 'HTTP' : protocol);
