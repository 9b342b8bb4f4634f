import amqp, { type ChannelModel } from 'amqplib';
import type { Test } from 'tap';
import type { Acl } from '../../../broker/acls/acls.ts';
import { hashPassword } from '../../../broker/users/passwords.ts';
import type { BrokerView } from '../../../protocols/handler.ts';
import { Client, type Login } from '../../../src/client/index.ts';
import type { BrokerOptions } from '../../../src/config/broker-options.ts';
import { parseSettings, SETTINGS } from '../../../src/config/settings.ts';
import { createLogger } from '../../../src/logging.ts';
import { launchBroker } from '../../../src/start-broker.ts';
import { ViewSpy } from '../../../src/test-support/view-spy.ts';
import { ManagementClient } from '../../amqp/test-support/management-client.ts';

export const passwordOf = (user: string): string => `${user}-Pa55word`;
export const loginOf = (username: string) => ({ username, password: passwordOf(username) });
export const GUARDED = { requireLogin: true, adminUser: 'admin', adminPassword: passwordOf('admin') };

/** In the virtual host `/`. A pattern that is left out allows nothing. */
export interface Rights {
  tags?: string[];
  configure?: string;
  write?: string;
  read?: string;
}

export const everywhere = (pattern: string): Rights => ({ configure: pattern, write: pattern, read: pattern });

export async function setUser({ users }: BrokerView, name: string, { tags = [], ...patterns }: Rights = {}) {
  await users.put({ name, tags, password: hashPassword(passwordOf(name)) });
  await users.putPermission({ user: name, virtualHost: '/', configure: '', write: '', read: '', ...patterns });
}

export function topicAcl(permission: Acl['permission'], user: string, operation: Acl['operation'], topic: string): Acl {
  const resource = { resourceType: 'topic', resourceName: topic, patternType: 'literal' } as const;
  return { ...resource, principal: `User:${user}`, host: '*', operation, permission };
}

export async function connectAmqp(
  t: Test,
  url: string,
  user: string,
  password = passwordOf(user),
): Promise<ChannelModel> {
  const connection = await amqp.connect(url.replace('//', `//${user}:${password}@`), { noDelay: true });
  t.teardown(() => connection.close().catch(() => undefined));
  return connection.on('error', () => {});
}

export function connectNative(t: Test, url: string, login?: Login): Client {
  const client = new Client(url, { login });
  t.teardown(() => client.close());
  return client;
}

/** A broker that makes every client log in, and whose log is kept at every level. */
export async function startGuarded(t: Test, options: BrokerOptions = {}) {
  const spy = new ViewSpy();
  const log: string[] = [];
  const logger = createLogger('debug', { writable: true, writableLength: 0, write: (line) => log.push(line) });
  const settings = parseSettings(SETTINGS, { ...GUARDED, ...options, protocols: [{ handler: spy }] });
  const broker = await launchBroker(settings, logger);
  const { view } = spy;
  t.teardown(() => broker.stop());
  const { endpoints } = broker;
  return {
    ...broker,
    view,
    log,
    setUser: (name: string, rights?: Rights) => setUser(view, name, rights),
    api: (user = 'admin') => new ManagementClient(endpoints.http, user, passwordOf(user)),
    amqp: (user = 'admin') => connectAmqp(t, endpoints.amqp, user),
    native: (login: Login = loginOf('admin')) => connectNative(t, endpoints.native, login),
  };
}
