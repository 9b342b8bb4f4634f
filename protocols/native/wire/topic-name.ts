import { Refusal } from './errors.ts';

const SCHEME = 'persistent://';
const DEFAULT_NAMESPACE = 'public/default';
const NAMESPACE = /^[\w=:.-]{1,128}\/[\w=:.-]{1,128}$/;
const PARTITION_SUFFIX = /^(.+)-partition-(0|[1-9]\d{0,8})$/;
const MAX_TOPIC_NAME_LENGTH = 1024;

export interface TopicName {
  /** Such as `public/default`. */
  readonly namespace: string;
  readonly name: string;
}

export function checkNamespace(namespace: string): void {
  if (NAMESPACE.test(namespace)) return;
  const rule = "tenant/namespace, each of 1 to 128 ASCII alphanumerics, '_', '-', '=', ':' or '.'";
  throw new Refusal('InvalidTopicName', `a namespace is named ${rule}`);
}

/** Takes `orders`, `tenant/namespace/orders` or `persistent://tenant/namespace/orders`. */
export function parseTopicName(text: string): TopicName {
  if (text.length > MAX_TOPIC_NAME_LENGTH) throw new Refusal('InvalidTopicName', 'the topic name is too long');
  if (text.startsWith('non-persistent://')) {
    throw new Refusal('NotAllowedError', 'non-persistent topics are not supported; use persistent://');
  }
  if (text !== '' && !text.includes('/')) return { namespace: DEFAULT_NAMESPACE, name: text };
  const [tenant, namespace, name, ...rest] = text.slice(text.startsWith(SCHEME) ? SCHEME.length : 0).split('/');
  if (!name || rest.length > 0) {
    throw new Refusal('InvalidTopicName', `'${text}' is not of the form persistent://tenant/namespace/topic`);
  }
  checkNamespace(`${tenant}/${namespace}`);
  return { namespace: `${tenant}/${namespace}`, name };
}

export function formatTopicName({ namespace, name }: TopicName, partition?: number): string {
  return `${SCHEME}${namespace}/${name}${partition === undefined ? '' : `-partition-${partition}`}`;
}

/** Reads `orders-partition-3` as partition 3 of `orders`. */
export function splitPartition(name: string): { name: string; partition: number } | undefined {
  const [, base, partition] = PARTITION_SUFFIX.exec(name) ?? [];
  return base === undefined ? undefined : { name: base, partition: Number(partition) };
}
