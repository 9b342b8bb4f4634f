import type { Command } from 'commander';
import type { ClientTls } from '../cli/remote/fetch.ts';
import { readFlagFile } from '../cli/remote/remote.ts';

export interface SourceTlsFlags {
  readonly fromCaFile?: string;
  readonly fromCertFile?: string;
  readonly fromKeyFile?: string;
}

export function addSourceTlsFlags(command: Command): Command {
  return command
    .option('--from-ca-file <file>', "PEM certificates to trust, in place of the system's")
    .option('--from-cert-file <file>', 'a PEM client certificate')
    .option('--from-key-file <file>', 'its key, if that is in another file');
}

export async function readIfGiven(path: string | undefined, flag: string): Promise<string | undefined> {
  return path === undefined ? undefined : readFlagFile(path, flag);
}

/** For the broker that is being left. */
export async function sourceTls({ fromCaFile, fromCertFile, fromKeyFile }: SourceTlsFlags): Promise<ClientTls> {
  return {
    ca: await readIfGiven(fromCaFile, '--from-ca-file'),
    cert: await readIfGiven(fromCertFile, '--from-cert-file'),
    key: await readIfGiven(fromKeyFile ?? fromCertFile, '--from-key-file'),
  };
}
