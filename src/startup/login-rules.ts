import { readFile } from 'node:fs/promises';
import type { AccessOptions } from '../../broker/access.ts';
import { newPassword } from '../../broker/users/passwords.ts';
import { GUEST } from '../../broker/users/users.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import { decodeText } from '../../storage/text-file.ts';
import type { BrokerSettings } from '../config/settings.ts';
import { isLoopback } from '../network/addresses.ts';
import { StartupError } from '../startup-error.ts';

const ADMINISTRATOR = 'administrator';
const MAX_PASSWORD_BYTES = 1024;

interface Administrator {
  readonly name: string;
  readonly password: string;
}

export function accessOptionsOf(settings: BrokerSettings, listeners: BrokerView['listeners']): AccessOptions {
  const { allowAnonymous, requireLogin } = settings;
  return { allowAnonymous, requireLogin, isExposed: listeners.some(({ host }) => !isLoopback(host)) };
}

async function readPassword(path: string): Promise<string> {
  try {
    return decodeText(await readFile(path)).trim();
  } catch (cause) {
    const reason = (cause as NodeJS.ErrnoException).code;
    throw new StartupError(`cannot read the password file ${path} (${reason}); give a text file in UTF-8`, { cause });
  }
}

async function administratorOf(settings: BrokerSettings): Promise<Administrator | undefined> {
  const { adminUser: name, adminPassword: given, adminPasswordFile: path } = settings;
  if (given !== undefined && path !== undefined) {
    throw new StartupError('both adminPassword and --admin-password-file are set; choose one');
  }
  const password = path === undefined ? given : await readPassword(path);
  if (name === undefined && password === undefined) return undefined;
  if (name === undefined) throw new StartupError("whose is the administrator's password? add --admin-user NAME");
  if (password === undefined) throw new StartupError('--admin-user needs a password; add --admin-password-file FILE');
  if (name === GUEST) throw new StartupError('guest cannot log in from other machines; choose another --admin-user');
  if (!/^[^\0\r\n]+$/.test(password) || Buffer.byteLength(password) > MAX_PASSWORD_BYTES) {
    const source = path === undefined ? 'adminPassword must be' : `the password file ${path} must hold`;
    throw new StartupError(`${source} a password alone: one line of 1 to ${MAX_PASSWORD_BYTES} bytes`);
  }
  return { name, password };
}

/** Stores nothing if all is as it should be, as it is on every start but the first. */
async function appoint({ users, access, logger }: BrokerView, { name, password }: Administrator): Promise<void> {
  const known = users.get(name);
  const credentials = { username: name, password };
  if (known?.tags.includes(ADMINISTRATOR) && (await access.authenticate({ isLoopback: true }, credentials))) return;
  const hash = await newPassword(password);
  await users.update(name, (user) => ({ password: hash, tags: [...(user?.tags ?? []), ADMINISTRATOR] }));
  if (!known) await users.putPermission({ user: name, virtualHost: '/', configure: '.*', write: '.*', read: '.*' });
  logger.info({ user: name }, known ? "set the administrator's password and tag" : 'created the administrator');
}

/** Why clients must log in, if they must, with what else the operator can do. */
function needForUsers(settings: BrokerSettings, host: string): StartupError | undefined {
  const remedy = 'there is no user but guest; add --admin-user NAME --admin-password-file FILE';
  if (settings.requireLogin) return new StartupError(`--require-login shuts out guest, and ${remedy}`);
  if (settings.allowAnonymous || isLoopback(host)) return undefined;
  return new StartupError(
    `clients that reach ${settings.host} must log in, but ${remedy}, or add --allow-anonymous to let anyone read and write`,
  );
}

/**
 * Refuses what can be told from the settings alone. The step that it returns comes once the store is open and before any
 * client is served: it makes the first administrator, or refuses a broker that nobody could log in to.
 */
export async function prepareLogins(
  settings: BrokerSettings,
  host: string,
): Promise<(broker: BrokerView) => Promise<void>> {
  if (settings.allowAnonymous && settings.requireLogin) {
    throw new StartupError('--allow-anonymous and --require-login contradict each other; choose one');
  }
  const administrator = await administratorOf(settings);
  if (administrator) return (broker) => appoint(broker, administrator);
  const refusal = needForUsers(settings, host);
  if (refusal && settings.dataDir === undefined && settings.zookeeper === undefined) throw refusal;
  return async ({ users }) => {
    if (refusal && users.list().every(({ name }) => name === GUEST)) throw refusal;
  };
}
