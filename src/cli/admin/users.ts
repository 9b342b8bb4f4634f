import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import type { Patterns, User, UserChange } from '../../admin/types.ts';
import { counted, quoted } from '../../printable.ts';
import { addSubcommand } from '../command-line.ts';
import { timeText } from '../output/amounts.ts';
import { paragraphs, table } from '../output/table.ts';
import { readFlagFile } from '../remote/remote.ts';
import { allPages, askFirst, type CommonFlags, destroys, type Result, runsOnBroker, suggesting } from './action.ts';
import { durationMs, usageFailure } from './flag-values.ts';

interface Flags extends CommonFlags, Partial<Patterns>, Pick<UserChange, 'hashing'> {
  readonly tags?: string;
  readonly newPasswordFile?: string;
  readonly vhost: string;
  readonly description?: string;
  readonly http?: boolean;
  readonly lifetime?: number;
}

type UserWork = (client: AdminClient, flags: Flags, name: string, tokenId: string) => Promise<Result>;

const allUsers = (client: AdminClient) => allPages((page) => client.users(page));

function userTable(users: readonly User[]): string {
  const rows = users.map(({ name, tags, hasPassword, permissions }) => [
    name,
    tags.join(', ') || null,
    hasPassword ? 'yes' : 'no',
    permissions.map(({ virtualHost }) => virtualHost).join(', ') || null,
  ]);
  return table(['USER', 'TAGS', 'PASSWORD', 'VIRTUAL HOSTS'], rows);
}

const show: UserWork = async (client, _flags, name) => {
  const user = await client.user(name);
  const { items: tokens } = await allPages((page) => client.tokens(name, page));
  const permissions = user.permissions.map((each) => [
    each.virtualHost,
    ...[each.configure, each.write, each.read].map((pattern) => pattern || null),
  ]);
  const tokenRows = tokens.map(({ id, description, expiresAtMs, isForHttp }) => [
    id,
    isForHttp ? 'native, HTTP' : 'native',
    description,
    expiresAtMs && timeText(expiresAtMs),
  ]);
  const text = paragraphs(
    userTable([user]),
    table(['VIRTUAL HOST', 'CONFIGURE', 'WRITE', 'READ'], permissions),
    table(['TOKEN', 'FOR', 'DESCRIPTION', 'EXPIRES'], tokenRows),
  );
  return { json: { ...user, tokens }, text };
};

async function changeOf({ tags, newPasswordFile, hashing }: Flags): Promise<UserChange> {
  return {
    tags: tags?.split(/[\s,]+/).filter(Boolean),
    password:
      newPasswordFile === undefined ? undefined : (await readFlagFile(newPasswordFile, '--new-password-file')).trim(),
    hashing,
  };
}

const create: UserWork = async (client, flags, name) => {
  const user = await client.createUser({ name, ...(await changeOf(flags)) });
  return { json: user, text: `Created the user ${quoted(name)}${user.hasPassword ? '' : ', with no password'}.` };
};

const configure: UserWork = async (client, flags, name) => {
  if ((flags.tags ?? flags.newPasswordFile) === undefined) throw usageFailure('give --tags or --new-password-file');
  return { json: await client.updateUser(name, await changeOf(flags)), text: `Changed the user ${quoted(name)}.` };
};

const remove: UserWork = async (client, flags, name) => {
  await askFirst(flags, 'delete the user', async () => {
    const { permissions } = await client.user(name);
    return `This deletes the user ${quoted(name)}, with ${counted(permissions.length, 'permission')}, and closes its connections.`;
  });
  await client.deleteUser(name);
  return { json: { deleted: name }, text: `Deleted the user ${quoted(name)}.` };
};

const grant: UserWork = async (client, { vhost, configure = '', write = '', read = '' }, name) => {
  if (configure + write + read === '') throw usageFailure("give --configure, --write or --read, such as --read '.*'");
  await client.setPermission(name, vhost, { configure, write, read });
  return {
    json: { user: name, virtualHost: vhost, configure, write, read },
    text: `Set the permission of ${quoted(name)} in ${quoted(vhost)}.`,
  };
};

const revoke: UserWork = async (client, flags, name) => {
  const permission = `the permission of ${quoted(name)} in ${quoted(flags.vhost)}`;
  await askFirst(flags, 'revoke it', () => `This deletes ${permission}.`);
  await client.deletePermission(name, flags.vhost);
  return { json: { user: name, revoked: flags.vhost }, text: `Deleted ${permission}.` };
};

const issueToken: UserWork = async (client, { description, lifetime, http }, name) => {
  const token = await client.issueToken(name, { description, lifetimeMs: lifetime, isForHttp: http });
  return { json: token, text: token.secret };
};

const revokeToken: UserWork = async (client, flags, name, id) => {
  await askFirst(flags, 'revoke it', () => 'This ends the token, and closes its connections.');
  await client.revokeToken(name, id);
  return { json: { user: name, revoked: id }, text: 'Revoked the token.' };
};

export function defineUsers(users: Command): void {
  const define = (command: Command, work: UserWork): void =>
    runsOnBroker<Flags, [string, string]>(command, (client, flags, name, tokenId) =>
      suggesting(
        name,
        () => allUsers(client),
        () => work(client, flags, name, tokenId),
      ),
    );
  const withDetails = (command: Command): Command =>
    command
      .option('--new-password-file <file>', "holds the user's password; /dev/stdin reads a pipe")
      .option('--hashing <method>', 'how it is kept: sha256 (default), sha512 or scram')
      .option('--tags <tags>', 'any of management, policymaker, monitoring and administrator, joined by commas');
  const inHost = (command: Command): Command => command.option('--vhost <name>', 'the virtual host', '/');

  runsOnBroker(addSubcommand(users, 'list', 'list the users'), async (client) => {
    const { items } = await allUsers(client);
    return { json: items, text: userTable(items) };
  });
  define(addSubcommand(users, 'show <name>', "show a user's permissions and tokens"), show);
  define(withDetails(addSubcommand(users, 'create <name>', 'create a user')), create);
  define(withDetails(addSubcommand(users, 'configure <name>', "change a user's password or tags")), configure);
  define(
    inHost(addSubcommand(users, 'grant <name>', "replace a user's permission in a virtual host"))
      .option('--configure <pattern>', 'what the user may create and delete; nothing by default')
      .option('--write <pattern>', 'what the user may publish to; nothing by default')
      .option('--read <pattern>', 'what the user may consume; nothing by default'),
    grant,
  );
  define(destroys(inHost(addSubcommand(users, 'revoke <name>', 'delete that permission'))), revoke);
  define(
    addSubcommand(users, 'issue-token <name>', 'print the secret of a new token')
      .option('--http', "also for these commands, the admin API and the metrics, with the user's tags")
      .option('--description <text>', 'what it is for')
      .option('--lifetime <duration>', 'by default, until it is revoked', durationMs),
    issueToken,
  );
  define(destroys(addSubcommand(users, 'revoke-token <name> <id>', 'end a token')), revokeToken);
  define(destroys(addSubcommand(users, 'delete <name>', 'delete a user')), remove);
}
