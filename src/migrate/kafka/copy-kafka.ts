import { setTimeout as delay } from 'node:timers/promises';
import { ResourceType } from '../../../protocols/kafka/admin/config-resources.ts';
import { DescribeConfigs } from '../../../protocols/kafka/admin/describe-configs.ts';
import type { Cluster } from './client/cluster.ts';
import { CopyFailure, check } from './client/failure.ts';
import { ConfigChooser, restoreConfigs } from './configs.ts';
import { copyGroups, previewGroups } from './copy-groups.ts';
import { copyRecords } from './copy-records.ts';
import { Journal } from './journal.ts';
import { countLeftBehind } from './left-behind.ts';
import { type NameFilter, unmatched } from './name-filter.ts';
import { offsetsLeftIn, reconcileGroups, reportOnTopic } from './reconcile.ts';
import { type CopyReport, Findings, type GroupReport } from './report.ts';
import { type CopyRun, isSound, soundPartitions, type TopicCopy } from './run.ts';
import { readSourceGroups, type SourceGroup } from './source-groups.ts';
import { discoverTopics, readSourceBounds } from './source-topics.ts';
import { checkTargetTopics, prepareTargetTopics } from './target-topics.ts';

export interface CopyOptions {
  readonly topics: NameFilter;
  readonly groups: NameFilter;
  readonly isDryRun: boolean;
  /** Goes on making passes. One more begins after `until` is aborted. */
  readonly follow?: { readonly pauseMs: number; readonly until: AbortSignal } | undefined;
  /** Called often. `line` says how things stand. */
  onProgress(line: () => string): void;
  onNote(line: string): void;
}

/** The copy rests on how Headrace treats sequences, and swapped addresses must not write into the old cluster. */
async function checkClusters(source: Cluster, target: Cluster): Promise<void> {
  await source.refresh();
  await target.refresh();
  if (source.id === target.id) throw new CopyFailure('usage', 'the source and the target are the same cluster');
  const { results } = await target.retrying(async () => {
    const [[nodeId, address] = []] = target.brokers;
    const resource = { resourceType: ResourceType.broker, resourceName: String(nodeId), configurationKeys: null };
    return (await target.connectionTo(address)).send(DescribeConfigs, { resources: [resource] });
  });
  for (const result of results) check(result, `read the configs of ${target.side}`);
  if (!results[0]?.configs.some(({ name }) => name === 'headrace.version')) {
    throw new CopyFailure('usage', 'the target is not a Headrace broker');
  }
}

const isRelevant = ({ offsets, failure }: SourceGroup): boolean => offsets.length > 0 || failure !== undefined;

/** One run of the command. */
class Copier {
  readonly #run: CopyRun;
  readonly #options: CopyOptions;
  readonly #chooser: ConfigChooser;
  readonly #byName = new Map<string, TopicCopy>();
  #groupIds: string[] = [];

  constructor(run: CopyRun, options: CopyOptions) {
    this.#run = run;
    this.#options = options;
    this.#chooser = new ConfigChooser(run);
  }

  get #topics(): TopicCopy[] {
    return [...this.#byName.values()];
  }

  async preview(): Promise<CopyReport> {
    return this.#report(await previewGroups(this.#run, await this.#survey()));
  }

  async copy(): Promise<CopyReport> {
    const { follow } = this.#options;
    let groups: GroupReport[];
    try {
      while (follow && !follow.until.aborted) {
        await this.#pass();
        // An idle run must notice that it was replaced, and keep its transactional id from expiring.
        await this.#run.journal.checkStillOurs();
        await delay(follow.pauseMs, undefined, { signal: follow.until }).catch(() => undefined);
      }
      groups = await this.#pass();
    } catch (error) {
      // The first failure is the one to tell. If this fails too, the next run puts the configs back.
      await restoreConfigs(this.#run, this.#topics).catch(() => undefined);
      throw error;
    }
    await restoreConfigs(this.#run, this.#topics);
    groups = reconcileGroups(groups, await this.#survey());
    await this.#run.journal.checkStillOurs();
    return this.#report(groups);
  }

  /** Looks at both sides, and changes neither. */
  async #survey(): Promise<SourceGroup[]> {
    const run = this.#run;
    for (const cluster of [run.source, run.target]) await cluster.retrying(() => cluster.refresh());
    await discoverTopics(run, this.#byName, this.#options.topics, this.#chooser);
    await checkTargetTopics(run, this.#topics);
    // Offsets are read before the ends, so that the records below them will have been copied.
    const groups = await readSourceGroups(run, this.#byName, this.#options.groups);
    this.#groupIds = groups.map(({ id }) => id);
    await readSourceBounds(run, this.#topics);
    return groups.filter(isRelevant);
  }

  async #pass(): Promise<GroupReport[]> {
    const run = this.#run;
    const groups = await this.#survey();
    const topics = this.#topics;
    await prepareTargetTopics(run, topics);
    const showProgress = (): void => this.#options.onProgress(() => this.#progressLine());
    await copyRecords(run, topics, showProgress);
    await restoreConfigs(
      run,
      topics.filter((topic) => !isSound(topic)),
    );
    const reports = await copyGroups(run, this.#byName, groups);
    showProgress();
    return reports;
  }

  #progressLine(): string {
    const topics = this.#topics;
    const copied = topics.reduce((sum, { recordsThisRun }) => sum + recordsThisRun, 0);
    return `copied ${copied} records; ${offsetsLeftIn(this.#run, soundPartitions(topics))} offsets to go`;
  }

  async #report(groups: readonly GroupReport[]): Promise<CopyReport> {
    const run = this.#run;
    const { findings } = run;
    const { isDryRun } = this.#options;
    await countLeftBehind(run);
    for (const pattern of unmatched(this.#options.topics, [...run.source.topics.keys()])) {
      findings.addProblem(`no topic of the source matches ${pattern}`);
    }
    for (const pattern of unmatched(this.#options.groups, this.#groupIds)) {
      findings.addProblem(`no group of the source matches ${pattern}`);
    }
    const topics = this.#topics.map((topic) => reportOnTopic(run, topic, isDryRun));
    topics.sort((a, b) => (a.name < b.name ? -1 : 1));
    const { problems, omissions: notCopied } = findings;
    const isWell = [...topics, ...groups].every(({ status }) => status !== 'failed' && status !== 'behind');
    return { dryRun: isDryRun, isComplete: isWell && problems.length === 0, topics, groups, notCopied, problems };
  }
}

/** Copies topics, configs, committed records and group offsets from where an earlier run got to, and closes both clusters. */
export async function copyKafka(source: Cluster, target: Cluster, options: CopyOptions): Promise<CopyReport> {
  try {
    await checkClusters(source, target);
    const journal = await Journal.open(target, { isReadOnly: options.isDryRun });
    const copier = new Copier({ source, target, journal, findings: new Findings(options.onNote) }, options);
    return await (options.isDryRun ? copier.preview() : copier.copy());
  } finally {
    source.close();
    target.close();
  }
}
