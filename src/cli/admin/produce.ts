import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import { MAX_MESSAGES } from '../../admin/limits.ts';
import type { Bytes, Message, NewMessage, TargetId } from '../../admin/types.ts';
import { counted } from '../../printable.ts';
import { printNote } from '../output/print.ts';
import { progressLine } from '../output/progress.ts';
import { type CommonFlags, type Result, runsOnBroker } from './action.ts';
import { count, type Pair, pairs, usageFailure } from './flag-values.ts';
import { linesOf } from './input-lines.ts';
import { addScopeFlags, checkScope } from './message-source.ts';
import { DEFAULT_SCOPES, onReader, type ScopeFlags } from './reader-kinds.ts';
import { onTopic } from './topics.ts';

const HELP = `
With neither --value nor --file, each line of standard input is a message. It ends once all are durable.

Examples:
  headrace produce orders --key 1042 --value '{"total": 25}'
  headrace produce --exchange amq.topic --key orders.new --file order.json
  headrace consume orders --until-empty --json | headrace produce orders-copy --from-json`;

interface Flags extends ScopeFlags, CommonFlags {
  readonly queue?: string;
  readonly exchange?: string;
  readonly value?: string;
  readonly file?: string;
  readonly fromJson?: boolean;
  readonly key?: string;
  readonly keySeparator?: string;
  readonly header?: readonly Pair[];
  readonly partition?: number;
}

const bytesOf = (buffer: Buffer): Bytes => ({ encoding: 'base64', data: buffer.toString('base64') });

function targetOf(topic: string | undefined, flags: Flags): TargetId {
  const named = Object.entries({ topic, queue: flags.queue, exchange: flags.exchange }).filter(
    ([, name]) => name !== undefined,
  );
  const [kind, name] = named[0] ?? [];
  if (named.length > 1 || kind === undefined || name === undefined)
    throw usageFailure('name one of a topic, --queue and --exchange');
  checkScope(kind !== 'topic', flags);
  return {
    kind,
    name,
    scope: kind === 'topic' ? (flags.namespace ?? DEFAULT_SCOPES.namespace) : (flags.vhost ?? DEFAULT_SCOPES.vhost),
  };
}

/** Its time and place are new, and AMQP's properties go only where they have a meaning. */
function fromJson(line: Buffer, lineNumber: number, target: TargetId): NewMessage {
  let message: Partial<Message> | null = null;
  try {
    message = JSON.parse(line.toString());
  } catch {
    // Refused below.
  }
  if (message?.value === undefined || message.isCut) {
    throw usageFailure(`line ${lineNumber} is not a whole message, as headrace consume --json prints one`);
  }
  const { key, value, headers, attributes } = message;
  return target.kind === 'topic' || !attributes ? { key, value, headers } : { key, value, attributes };
}

function fromLine(line: Buffer, lineNumber: number, separator: string | undefined): NewMessage {
  if (separator === undefined) return { value: bytesOf(line) };
  const split = line.indexOf(separator);
  if (split < 0) throw usageFailure(`line ${lineNumber} has no ${JSON.stringify(separator)} after its key`);
  return { key: bytesOf(line.subarray(0, split)), value: bytesOf(line.subarray(split + Buffer.byteLength(separator))) };
}

async function* batchesOf(flags: Flags, target: TargetId): AsyncGenerator<NewMessage[]> {
  if (flags.value !== undefined) return yield [{ value: flags.value }];
  if (flags.file !== undefined) {
    const content = await readFile(flags.file).catch(({ code }: NodeJS.ErrnoException) => {
      throw usageFailure(`cannot read ${flags.file} (${code})`);
    });
    return yield [{ value: bytesOf(content) }];
  }
  if (process.stdin.isTTY) printNote('Type a message on each line, and Ctrl-D to end.');
  let lineNumber = 0;
  for await (const lines of linesOf(process.stdin)) {
    const messages = lines.map((line) =>
      flags.fromJson ? fromJson(line, ++lineNumber, target) : fromLine(line, ++lineNumber, flags.keySeparator),
    );
    for (let start = 0; start < messages.length; start += MAX_MESSAGES)
      yield messages.slice(start, start + MAX_MESSAGES);
  }
}

async function publishAll(client: AdminClient, flags: Flags, target: TargetId): Promise<Result> {
  const added = (flags.header ?? []).map(([name, value]) => ({ name, value }));
  const completed = ({ key, headers = [], ...rest }: NewMessage): NewMessage => ({
    ...rest,
    key: flags.key ?? key,
    headers: [...headers, ...added],
    partition: flags.partition,
  });
  const totals = { stored: 0, unroutable: 0 };
  const showProgress = progressLine();
  try {
    for await (const batch of batchesOf(flags, target)) {
      const { results } = await client.publish(target, batch.map(completed));
      for (const { isStored } of results) totals[isStored ? 'stored' : 'unroutable']++;
      if (!process.stdin.isTTY) showProgress(() => `Stored ${counted(totals.stored, 'message')}`);
    }
  } catch (error) {
    if (totals.stored > 0) printNote(`${counted(totals.stored, 'message')} had been stored before this:`);
    throw error;
  }
  const problems =
    totals.unroutable > 0 ? [`the exchange had nowhere to route ${counted(totals.unroutable, 'message')}`] : [];
  return { json: totals, text: `Stored ${counted(totals.stored, 'message')}.`, problems };
}

function produce(client: AdminClient, flags: Flags, topic: string | undefined): Promise<Result> {
  const target = targetOf(topic, flags);
  const publish = (): Promise<Result> => publishAll(client, flags, target);
  if (target.kind === 'exchange') return publish();
  return target.kind === 'queue'
    ? onReader(client, target, publish)
    : onTopic(client, { name: target.name, namespace: target.scope }, publish);
}

export function defineProduce(command: Command): void {
  const sources = ['value', 'file', 'fromJson', 'keySeparator'];
  const addSource = (flag: string, help: string): void => {
    const option = command.createOption(flag, help);
    command.addOption(option.conflicts(sources.filter((name) => name !== option.attributeName())));
  };
  command
    .argument('[topic]')
    .option('--queue <name>', 'to this queue instead')
    .option('--exchange <name>', 'to this exchange instead');
  addScopeFlags(command);
  addSource('--value <text>', 'one message');
  addSource('--file <file>', 'one message, of all these bytes');
  addSource('--from-json', 'the lines are as headrace consume --json prints them');
  addSource('--key-separator <text>', 'the lines are a key, this, and a value');
  command
    .option('--key <key>', 'the key, or the routing key, of every message')
    .option('-H, --header <name=value>', 'may be repeated', pairs)
    .option('--partition <number>', 'in place of the one that the key decides', count)
    .addHelpText('after', HELP);
  runsOnBroker<Flags, [string | undefined]>(command, produce);
}
