import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import { MAX_MESSAGES } from '../../admin/limits.ts';
import type { Message } from '../../admin/types.ts';
import { printable } from '../../printable.ts';
import { CommandFailure } from '../command-line.ts';
import { type CommonFlags, runsOnBroker } from './action.ts';
import { type Feed, type Place, readerFeed, topicFeed } from './feeds.ts';
import { positiveCount, usageFailure } from './flag-values.ts';
import { bufferOf } from './message-pages.ts';
import { addSourceFlags, type SourceFlags, sourceOf } from './message-source.ts';
import { onReader } from './reader-kinds.ts';
import { PLACES, place } from './seek.ts';
import { onTopic } from './topics.ts';

const KINDS = ['group', 'queue', 'subscription'] as const;
const POLL_MS = 200;
const NEWLINE = Buffer.from('\n');
const HELP = `
Prints a value on each line, or with --json a whole message. A topic alone is only read. With --group, --queue or
--subscription, what has been printed is acknowledged, and no other consumer of theirs gets it.

Examples:
  headrace consume orders --from earliest --until-empty --json
  headrace consume --queue billing --count 1`;

interface Flags extends SourceFlags, CommonFlags {
  readonly from?: Place;
  readonly count?: number;
  readonly untilEmpty?: boolean;
}

function lineOf(message: Message, isJson: boolean | undefined): Buffer {
  if (message.isCut)
    throw new CommandFailure(`the message ${message.id} is too large for this command, and stays where it is`);
  if (isJson) return Buffer.from(JSON.stringify(message));
  const value = message.value ? bufferOf(message.value) : Buffer.alloc(0);
  return process.stdout.isTTY ? Buffer.from(printable(value.toString())) : value;
}

/** Resolves to whether the bytes were taken, since a reader such as `head` may leave early. */
function write(bytes: Buffer): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(bytes, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === 'EPIPE') resolve(!error);
      else reject(new CommandFailure(`cannot write the output (${error.code})`));
    });
  });
}

async function drain(feed: Feed, { count = Number.POSITIVE_INFINITY, untilEmpty, json }: Flags): Promise<undefined> {
  // `write` reports them.
  process.stdout.on('error', () => undefined);
  for (let left = count; left > 0; ) {
    const messages = await feed.next(Math.min(left, MAX_MESSAGES));
    if (messages.length === 0) {
      if (untilEmpty) return;
      await delay(POLL_MS);
      continue;
    }
    if (!(await write(Buffer.concat(messages.flatMap((message) => [lineOf(message, json), NEWLINE]))))) return;
    await feed.acknowledge(messages);
    left -= messages.length;
  }
}

function consume(client: AdminClient, flags: Flags, topicName: string | undefined): Promise<undefined> {
  const { topic, reader } = sourceOf(topicName, flags, KINDS);
  if (!reader) {
    const start = flags.from ?? (flags.untilEmpty ? 'earliest' : 'latest');
    return onTopic(client, topic, async () => drain(await topicFeed(client, topic, start), flags));
  }
  if (flags.from) throw usageFailure(`a ${reader.kind} has its place already; headrace ${reader.kind}s seek moves it`);
  return onReader(client, reader, async () => drain(await readerFeed(client, reader, topicName), flags));
}

export function defineConsume(command: Command): void {
  addSourceFlags(command, KINDS)
    .option('--from <place>', `${PLACES} (default: latest, or earliest with --until-empty)`, place)
    .option('-n, --count <count>', 'stop after this many', positiveCount)
    .option('--until-empty', 'stop when there are no more, instead of waiting')
    .addHelpText('after', HELP);
  runsOnBroker<Flags, [string | undefined]>(command, consume);
}
