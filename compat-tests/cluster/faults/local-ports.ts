import { readdir, readFile, readlink } from 'node:fs/promises';

const nextLooks = new Map<number, Promise<Set<number>>>();
let lastLook: Promise<unknown> = Promise.resolve();

async function look(pid: number): Promise<Set<number>> {
  // The process may close a socket, or end, at any moment.
  const descriptors = await readdir(`/proc/${pid}/fd`).catch(() => []);
  const links = await Promise.all(descriptors.map((name) => readlink(`/proc/${pid}/fd/${name}`).catch(() => '')));
  const rows = (await readFile('/proc/net/tcp', 'latin1')).split('\n').map((line) => line.trim().split(/\s+/));
  const own = rows.filter((row) => links.includes(`socket:[${row[9]}]`));
  return new Set(own.map((row) => Number.parseInt(row[1]?.split(':')[1] ?? '', 16)));
}

/** The local ports of a process's TCP sockets, on Linux. A look is slow, so callers share the next that begins. */
export function localPortsOf(pid: number): Promise<Set<number>> {
  const waiting = nextLooks.get(pid);
  if (waiting) return waiting;
  const next = lastLook.then(() => {
    nextLooks.delete(pid);
    return look(pid);
  });
  nextLooks.set(pid, next);
  lastLook = next;
  return next;
}
