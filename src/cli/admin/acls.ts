import type { Command } from 'commander';
import { CLUSTER, WILDCARD } from '../../../broker/acls/acls.ts';
import type { Acl } from '../../admin/types.ts';
import { counted, quoted } from '../../printable.ts';
import { addSubcommand } from '../command-line.ts';
import { table } from '../output/table.ts';
import { allPages, askFirst, destroys, runsOnBroker } from './action.ts';
import { usageFailure } from './flag-values.ts';

interface RuleFlags {
  readonly topic?: string;
  readonly group?: string;
  readonly transactionalId?: string;
  readonly cluster?: boolean;
  readonly prefixed?: boolean;
  readonly deny?: boolean;
  readonly host: string;
}

const principalOf = (user: string): string => (user.startsWith('User:') ? user : `User:${user}`);

function aclTable(acls: readonly Acl[]): string {
  const rows = acls.map((acl) => [
    acl.principal,
    acl.permission,
    acl.operation,
    acl.resourceType,
    acl.resourceName,
    acl.patternType,
    acl.host,
  ]);
  return table(['PRINCIPAL', 'PERMISSION', 'OPERATION', 'RESOURCE', 'NAME', 'MATCH', 'HOST'], rows);
}

/** One for each operation on each resource. The broker checks the operations' names. */
function rulesOf(flags: RuleFlags, user: string, operations: readonly string[]): Acl[] {
  const resources = [
    ['topic', flags.topic],
    ['group', flags.group],
    ['transactional-id', flags.transactionalId],
    ['cluster', flags.cluster ? CLUSTER.name : undefined],
  ] as const;
  const rules = resources.flatMap(([resourceType, resourceName]) =>
    resourceName === undefined
      ? []
      : operations.map(
          (operation): Acl => ({
            principal: principalOf(user),
            permission: flags.deny ? 'deny' : 'allow',
            operation: operation.toLowerCase() as Acl['operation'],
            resourceType,
            resourceName,
            patternType: flags.prefixed ? 'prefixed' : 'literal',
            host: flags.host,
          }),
        ),
  );
  if (rules.length === 0) throw usageFailure('add --topic, --group, --transactional-id or --cluster');
  return rules;
}

function withRule(command: Command): Command {
  return command
    .argument('<user>', 'a name, or * for all')
    .argument(
      '<operations...>',
      "Kafka's: read, write, create, delete, alter, describe, describe-configs, alter-configs or all",
    )
    .option('--topic <name>', 'on this topic, or * for all')
    .option('--group <name>', 'on this group')
    .option('--transactional-id <name>', 'on this transactional id')
    .option('--cluster', 'on the cluster')
    .option('--prefixed', 'on every name that starts so')
    .option('--deny', 'the rule forbids, and wins over any that allows')
    .option('--host <address>', 'for clients at this IP address', WILDCARD);
}

export function defineAcls(acls: Command): void {
  runsOnBroker<object, [string | undefined]>(
    addSubcommand(acls, 'list [user]', 'list the rules'),
    async (client, _flags, user) => {
      const { items } = await allPages((page) => client.acls({ ...page, principal: user && principalOf(user) }));
      return { json: items, text: aclTable(items) || 'No ACLs.' };
    },
  );
  const add = withRule(addSubcommand(acls, 'add', 'allow or deny operations'));
  add.addHelpText('after', '\nExample:\n  headrace acls add billing read --topic orders --group billing');
  runsOnBroker<RuleFlags, [string, string[]]>(add, async (client, flags, user, operations) => {
    const rules = rulesOf(flags, user, operations);
    for (const rule of rules) await client.addAcl(rule);
    return { json: rules, text: aclTable(rules) };
  });
  const remove = destroys(withRule(addSubcommand(acls, 'remove', 'remove the rules that add made of the same words')));
  runsOnBroker<RuleFlags, [string, string[]]>(remove, async (client, flags, user, operations) => {
    const rules = rulesOf(flags, user, operations);
    await askFirst(flags, 'remove them', () => `This removes ${counted(rules.length, 'rule')} about ${quoted(user)}.`);
    for (const rule of rules) await client.removeAcl(rule);
    return { json: rules, text: `Removed ${counted(rules.length, 'rule')}.` };
  });
}
