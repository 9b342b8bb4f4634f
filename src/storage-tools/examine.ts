import type { Progress } from '../../storage/inspect/findings.ts';
import { type DirectoryOptions, pathsOf, surveyDirectory } from '../../storage/inspect/offline-directory.ts';
import type { Survey } from '../../storage/inspect/survey.ts';
import { type FollowUp, lostRangesOf, planRepair, type RepairPlan } from '../../storage/repair/plan.ts';
import { findLostDefinitions, type LostDefinitions } from './lost-definitions.ts';
import { Owners } from './owners.ts';
import { StoredState } from './stored-state.ts';
import { findLooseEnds } from './transactions.ts';

/** What is wrong with a data directory, and what a repair would do about it. */
export interface Examination {
  readonly survey: Survey;
  readonly owners: Owners;
  readonly definitions: LostDefinitions;
  readonly plan: RepairPlan;
  readonly followUps: readonly FollowUp[];
}

/** Adds to the store's own checks those that need to know what the protocols keep. The caller keeps brokers out. */
export async function examine(directory: DirectoryOptions, progress: Progress): Promise<Examination> {
  const state = new StoredState();
  const survey = await surveyDirectory(directory, {
    readState: (logId, record) => state.read(logId, record),
    progress,
  });
  const owners = new Owners(survey.metadata.entries);
  const definitions = findLostDefinitions(survey, state, owners, pathsOf(directory).metadataFile);
  const looseEnds = findLooseEnds(survey, state, owners, definitions);
  const plan = planRepair(survey, definitions);
  const acknowledgements = plan.logs.flatMap((repair): FollowUp[] => {
    const [logId, ranges] = [repair.log.id, lostRangesOf(repair)];
    if (ranges.length === 0 || owners.isBeingDeleted(logId)) return [];
    return owners.cursorsIn(logId).map((place) => ({ kind: 'acknowledge', logId, ranges, ...place }));
  });
  return { survey, owners, definitions, plan, followUps: [...looseEnds, ...acknowledgements] };
}
