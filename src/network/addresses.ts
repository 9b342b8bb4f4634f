import { isIP, isIPv6 } from 'node:net';
import type { Address } from '../../protocols/handler.ts';
import { StartupError } from '../startup-error.ts';

/** A dual-stack listener reports an IPv4 peer as `::ffff:a.b.c.d`. */
export function plainAddress(ip: string): string {
  return ip.replace(/^::ffff:(?=\d+\.)/i, '');
}

export function isLoopback(ip: string): boolean {
  return ip === '::1' || plainAddress(ip).startsWith('127.');
}

export function isWildcard(ip: string): boolean {
  return ip === '0.0.0.0' || ip === '::';
}

export function authorityOf({ host, port }: Address): string {
  // The pattern behind `isIPv6` takes milliseconds to compile, which a start on IPv4 is spared.
  return `${host.includes(':') && isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Resolved once, so that the address that is checked is the one that is bound. */
export async function resolveListenAddress(host: string): Promise<string> {
  if (isIP(host)) return host;
  const { lookup } = await import('node:dns/promises');
  const found = await lookup(host, { all: true }).catch(() => []);
  const address = (found.find(({ family }) => family === 4) ?? found[0])?.address;
  if (!address) throw new StartupError(`the host ${host} has no address; give --host an address of this machine`);
  return address;
}
