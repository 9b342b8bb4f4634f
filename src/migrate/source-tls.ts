import type { Command } from 'commander';
import type { ClientTls } from '../cli/remote/fetch.ts';
import { readClientTls } from '../cli/remote/remote.ts';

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

/** For the broker that is being left. */
export function sourceTls({ fromCaFile, fromCertFile, fromKeyFile }: SourceTlsFlags): Promise<ClientTls> {
  return readClientTls({ caFile: fromCaFile, certFile: fromCertFile, keyFile: fromKeyFile }, '--from-');
}
