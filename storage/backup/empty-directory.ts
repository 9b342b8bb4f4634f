import { existsSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { ToolRefusal } from '../inspect/tool-refusal.ts';

/** The root of a fresh file system has this. */
const IGNORED = 'lost+found';

export async function checkEmpty(path: string, remedy: string, ownNames: readonly string[] = []): Promise<void> {
  const names = existsSync(path) ? await readdir(path) : [];
  const found = names.find((name) => name !== IGNORED && !ownNames.includes(name));
  if (found !== undefined)
    throw new ToolRefusal(`${path} is not empty, since it has ${JSON.stringify(found)}; ${remedy}`);
}

async function resolveLinks(path: string): Promise<string> {
  const isRoot = dirname(path) === path;
  return existsSync(path) || isRoot ? realpath(path) : join(await resolveLinks(dirname(path)), basename(path));
}

export async function isInside(path: string, folder: string): Promise<boolean> {
  return `${await resolveLinks(resolve(path))}${sep}`.startsWith(`${await resolveLinks(resolve(folder))}${sep}`);
}
