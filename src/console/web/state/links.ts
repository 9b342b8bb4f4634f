import type { BacklogId, TopicId } from '../../../admin/types.ts';
import { linkTo, type QueryChanges } from './route.ts';

export const DEFAULT_NAMESPACE = 'public/default';

export const topicLink = ({ namespace = DEFAULT_NAMESPACE, name }: TopicId, query?: QueryChanges): string =>
  linkTo(['topics', namespace, name], query);

export const backlogLink = ({ kind, scope, name, topic }: BacklogId, query?: QueryChanges): string =>
  linkTo(['backlogs', kind, scope, name, ...(topic === undefined ? [] : [topic])], query);
