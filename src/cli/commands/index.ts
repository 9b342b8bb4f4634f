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
  backlog: {
    description: 'show who is behind, over groups, queues, subscriptions and forwarders',
    define: async (command) => (await import('../admin/backlog.ts')).defineBacklog(command),
  },
  peek: {
    description: 'show or search messages without consuming them',
    define: async (command) => (await import('../admin/peek.ts')).definePeek(command),
  },
  produce: {
    description: 'publish to a topic, a queue or an exchange',
    define: async (command) => (await import('../admin/produce.ts')).defineProduce(command),
  },
  consume: {
    description: 'print messages as they come',
    define: async (command) => (await import('../admin/consume.ts')).defineConsume(command),
  },
  topics: {
    description: 'list, create, configure, purge and delete topics',
    define: async (command) => (await import('../admin/topics.ts')).defineTopics(command),
  },
  groups: {
    description: 'look at Kafka consumer groups, and move them',
    define: async (command) => (await import('../admin/readers.ts')).defineReaders(command, 'group'),
  },
  queues: {
    description: 'manage AMQP queues, and replay dead letters',
    define: async (command) => (await import('../admin/readers.ts')).defineReaders(command, 'queue'),
  },
  subscriptions: {
    description: 'manage native (Pulsar) subscriptions',
    define: async (command) => (await import('../admin/readers.ts')).defineReaders(command, 'subscription'),
  },
  forwarders: {
    description: 'manage the forwarders from topics to exchanges',
    define: async (command) => (await import('../admin/readers.ts')).defineReaders(command, 'forwarder'),
  },
  users: {
    description: 'manage users, their permissions and their tokens',
    define: async (command) => (await import('../admin/users.ts')).defineUsers(command),
  },
  acls: {
    description: "manage Kafka's access rules",
    define: async (command) => (await import('../admin/acls.ts')).defineAcls(command),
  },
  migrate: {
    description: 'move from RabbitMQ or Kafka',
    define: async (command) => (await import('./migrate.ts')).defineMigrate(command),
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
