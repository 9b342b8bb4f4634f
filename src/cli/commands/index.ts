import type { Command } from 'commander';
import { defineServe } from './serve.ts';

export interface CommandEntry {
  readonly description: string;
  /** Adds the flags, the subcommands and the action. Only the command that is asked for is loaded, so a start pays for no other. */
  define(command: Command): Promise<void>;
}

/** In the order of `headrace --help`. */
export const COMMANDS: Readonly<Record<string, CommandEntry>> = {
  serve: {
    description: 'run a broker until SIGTERM or SIGINT',
    define: async (command) => defineServe(command),
  },
  exec: {
    description: 'run a command beside a fresh test broker',
    define: async (command) => (await import('./exec.ts')).defineExec(command),
  },
  cluster: {
    description: 'look at a cluster',
    define: async (command) => (await import('./cluster.ts')).defineCluster(command),
  },
  storage: {
    description: "check or repair a stopped node's data",
    define: async (command) => (await import('./data.ts')).defineStorage(command),
  },
  backup: {
    description: 'take a consistent copy of a single node, running or stopped',
    define: async (command) => (await import('./data.ts')).defineBackup(command),
  },
  restore: {
    description: 'check a backup, and open it into an empty data directory',
    define: async (command) => (await import('./data.ts')).defineRestore(command),
  },
};
