import { DEFAULT_TOPIC_CONFIG } from '../../../broker/topics/topic-settings.ts';
import { mapInWaves } from '../../../protocols/kafka/admin/items.ts';
import { ErrorCode } from '../../../protocols/kafka/error-codes.ts';
import { ConfigSource, itemsOf } from '../../../protocols/kafka/topic-configs.ts';
import { asOutcome } from './client/failure.ts';
import { type Configs, createTopic, type DescribedConfig, setTopicConfigs } from './client/topics.ts';
import { JOURNAL_TOPIC } from './journal-log.ts';
import { type CopyRun, giveUp, type TopicCopy } from './run.ts';

const TIMESTAMP_TYPE = 'message.timestamp.type';
const TIMESTAMP_LEAD = 'message.timestamp.after.max.ms';
const CLEANUP_POLICY = 'cleanup.policy';
/** Only ever validated, never created. */
const PROBE_TOPIC = `${JOURNAL_TOPIC}.probe`;

const takesEffect = (name: string): boolean => DEFAULT_TOPIC_CONFIG.has(name) || name === TIMESTAMP_LEAD;

/** Chooses the configs that make a target topic behave as its source does. The target itself says which it accepts. */
export class ConfigChooser {
  readonly #run: CopyRun;
  #defaults: Configs | undefined;
  /** By `name=value`. */
  readonly #isAccepted = new Map<string, boolean>();

  constructor(run: CopyRun) {
    this.#run = run;
  }

  async choose(topic: string, described: readonly DescribedConfig[]): Promise<Configs> {
    const { findings } = this.#run;
    this.#defaults ??= await this.#probe(new Map());
    const chosen = new Map<string, string>();
    for (const { name, value, configSource } of described) {
      // Kafka's own segment size suits Kafka's files, and nobody chose it.
      const isTuning = name === 'segment.bytes' && configSource === ConfigSource.default;
      // A broker-wide `log.retention.hours=-1` must not turn into seven days.
      const differsByDefault = takesEffect(name) && !isTuning && value !== this.#defaults.get(name);
      if (configSource !== ConfigSource.topic && !differsByDefault) continue;
      const label = `${topic}: ${name}`;
      if (value === null) findings.omit('config', label, 'the source does not show its value');
      else if (!(await this.#accepts(name, value))) findings.omit('config', label, `Headrace does not accept ${value}`);
      else {
        chosen.set(name, value);
        if (!takesEffect(name)) findings.omit('config', label, 'stored, but has no effect in Headrace');
      }
    }
    return chosen;
  }

  async #accepts(name: string, value: string): Promise<boolean> {
    const key = `${name}=${value}`;
    if (!this.#isAccepted.has(key)) {
      const isAccepted = await this.#probe(new Map([[name, value]])).then(
        () => true,
        (error) => {
          if (asOutcome(error).code !== ErrorCode.InvalidConfig) throw error;
          return false;
        },
      );
      this.#isAccepted.set(key, isAccepted);
    }
    return this.#isAccepted.get(key) === true;
  }

  #probe(configs: Configs): Promise<Configs> {
    return createTopic(this.#run.target, { name: PROBE_TOPIC, partitionCount: 1, configs }, { validateOnly: true });
  }
}

/** Under `LogAppendTime` the target would stamp each record with the time of the copy. */
export function keepTimestamps({ configs, relaxed }: TopicCopy): void {
  if (configs.get(TIMESTAMP_TYPE) === 'LogAppendTime') relaxed.set(TIMESTAMP_TYPE, 'CreateTime');
}

function remedyFor({ configs }: TopicCopy, errorCode: number | undefined): [name: string, value: string] | undefined {
  if (errorCode === ErrorCode.MessageTooLarge) return ['max.message.bytes', String(2 ** 31 - 1)];
  if (errorCode === ErrorCode.InvalidTimestamp) return [TIMESTAMP_LEAD, String(2n ** 63n - 1n)];
  const policies = itemsOf(configs.get(CLEANUP_POLICY) ?? '');
  // A compacted topic refuses records without a key.
  if (errorCode !== ErrorCode.InvalidRecord || !policies.includes('compact')) return undefined;
  return [CLEANUP_POLICY, policies.filter((policy) => policy !== 'compact').join()];
}

/** A topic can hold records from before its configs were tightened. Gives whether some config is to blame. */
export function relaxAfter(topic: TopicCopy, errorCode: number | undefined): boolean {
  const remedy = remedyFor(topic, errorCode);
  if (remedy) topic.relaxed.set(...remedy);
  return remedy !== undefined;
}

const dueFor = ({ configs, relaxed }: TopicCopy): Configs => new Map([...configs, ...relaxed]);
export const textOf = (configs: Configs): string => JSON.stringify([...configs]);

/** Gives whether any topic's configs had to change. */
export async function applyConfigs(run: CopyRun, topics: readonly TopicCopy[]): Promise<boolean> {
  const stale = topics.filter((topic) => topic.appliedConfigs !== textOf(dueFor(topic)));
  if (stale.length === 0) return false;
  // A run that has been replaced must not undo what its successor has relaxed.
  await run.journal.checkStillOurs();
  await mapInWaves(stale, async (topic) => {
    const due = dueFor(topic);
    try {
      await setTopicConfigs(run.target, topic.name, due);
      topic.appliedConfigs = textOf(due);
    } catch (error) {
      giveUp(run, topic, asOutcome(error).message);
    }
  });
  return true;
}

export async function restoreConfigs(run: CopyRun, topics: readonly TopicCopy[]): Promise<void> {
  const relaxed = topics.filter((topic) => topic.relaxed.size > 0);
  for (const topic of relaxed) topic.relaxed.clear();
  await applyConfigs(run, relaxed);
}
