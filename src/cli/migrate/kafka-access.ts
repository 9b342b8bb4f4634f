import type { Command, Option } from 'commander';
import type { Address } from '../../../protocols/handler.ts';
import { checkDurable } from '../../migrate/durable-target.ts';
import type { ClusterAccess } from '../../migrate/kafka/client/cluster.ts';
import type { Login } from '../../migrate/kafka/client/sasl.ts';
import { addSourceTlsFlags, type SourceTlsFlags, sourceTls } from '../../migrate/source-tls.ts';
import { usageFailure } from '../admin/flag-values.ts';
import { withAdmin } from '../remote/admin.ts';
import { addRemoteFlags, type RemoteFlags, readFlagFile } from '../remote/remote.ts';

const MECHANISMS: readonly Login['mechanism'][] = ['plain', 'scram-sha-256', 'scram-sha-512'];
const PASSWORD_VARIABLE = 'HEADRACE_FROM_PASSWORD';
const ADDRESS = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i;
const MAX_PORT = 65_535;

export interface AccessFlags extends RemoteFlags, SourceTlsFlags {
  readonly from: string;
  readonly fromUser?: string;
  readonly fromPasswordFile?: string;
  readonly fromMechanism?: Login['mechanism'];
  readonly fromTls?: boolean;
  readonly to?: string;
  readonly allowVolatile?: boolean;
  readonly toMechanism?: Login['mechanism'];
}

/** Kafka's own settings spell the mechanisms in capitals. */
function mechanismOption(command: Command, flag: string): Option {
  return command.createOption(`${flag} <name>`, `${MECHANISMS.join(', ')} (default: plain)`).argParser((text) => {
    const mechanism = MECHANISMS.find((name) => name === text.toLowerCase());
    if (!mechanism) throw usageFailure(`${flag} must be one of ${MECHANISMS.join(', ')}`);
    return mechanism;
  });
}

export function addAccessFlags(command: Command): Command {
  command
    .optionsGroup('Reaching Kafka:')
    .requiredOption('--from <host:port>', 'a broker of the source, or several with commas')
    .option('--from-user <name>', 'who to log in as, by SASL')
    .option('--from-password-file <file>', `holds the password (default: $${PASSWORD_VARIABLE})`)
    .addOption(mechanismOption(command, '--from-mechanism'))
    .option('--from-tls', 'use TLS, as each of the next three implies');
  return addRemoteFlags(addSourceTlsFlags(command))
    .optionsGroup('Reaching the broker:')
    .option('--to <host:port>', 'its Kafka port (default: the one that --url names)')
    .addOption(mechanismOption(command, '--to-mechanism'))
    .option('--allow-volatile', 'also copy into one that keeps its records only in memory')
    .optionsGroup('Options:');
}

/** The message does not quote the text, which may hold a password. */
function parseAddresses(text: string, flag: string): Address[] {
  return text.split(',').map((part) => {
    const [, ipv6, name, port] = ADDRESS.exec(part.trim()) ?? [];
    const host = ipv6 ?? name;
    if (host && Number(port) > 0 && Number(port) <= MAX_PORT) return { host, port: Number(port) };
    throw usageFailure(`${flag} must be HOST:PORT, or several with commas, with no scheme or login`);
  });
}

async function sourceLogin({ fromUser, fromPasswordFile, fromMechanism }: AccessFlags): Promise<Login | undefined> {
  if (fromUser === undefined) {
    if (fromPasswordFile ?? fromMechanism) throw usageFailure('who logs in to the source? add --from-user NAME');
    return undefined;
  }
  const password =
    fromPasswordFile === undefined
      ? process.env[PASSWORD_VARIABLE]
      : (await readFlagFile(fromPasswordFile, '--from-password-file')).trim();
  if (!password)
    throw usageFailure(`${fromUser} needs a password; set ${PASSWORD_VARIABLE} or add --from-password-file`);
  return { mechanism: fromMechanism ?? 'plain', username: fromUser, password };
}

export async function resolveSource(flags: AccessFlags): Promise<ClusterAccess> {
  const tls = await sourceTls(flags);
  return {
    bootstrap: parseAddresses(flags.from, '--from'),
    tls: flags.fromTls || tls.ca !== undefined || tls.key !== undefined ? tls : undefined,
    login: await sourceLogin(flags),
  };
}

/** A broker has TLS on all of its ports or on none. */
export function resolveTarget(flags: AccessFlags): Promise<ClusterAccess> {
  return withAdmin(flags, async (client, { url, login, tls }) => {
    if (flags.toMechanism && !login) throw usageFailure('who logs in to Headrace? add --user NAME');
    const overview = flags.to ? undefined : await client.overview();
    if (overview) checkDurable(overview, flags);
    const address = flags.to ?? overview?.endpoints.kafka ?? '';
    return {
      bootstrap: parseAddresses(address, '--to'),
      tls: url.startsWith('https:') || tls.ca || tls.cert ? tls : undefined,
      login: login && { ...login, mechanism: flags.toMechanism ?? 'plain' },
    };
  });
}
