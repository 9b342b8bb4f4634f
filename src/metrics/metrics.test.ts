import { readFileSync } from 'node:fs';
import amqp from 'amqplib';
import t from 'tap';
import { parse } from 'yaml';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { LATENCY_BOUNDS_MS } from '../../storage/latencies.ts';
import { queue, topicTarget, valued } from '../admin/test-support/admin-broker.ts';
import { checkedClient } from '../admin/test-support/checked-client.ts';
import { InProcessCluster } from '../test-support/in-process-cluster.ts';
import { FAMILIES } from './scraper.ts';
import { makeBacklogs, scrape, startSpied } from './test-support/scrape.ts';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const wordsIn = (text, pattern) => [...text.matchAll(pattern)].flatMap(([, words]) => words.split(/,\s*/));
/** Prometheus adds these. */
const TARGET_LABELS = ['job', 'instance'];

/** What a query and the text about its results name, but no series has. */
function missingFrom(metrics, query, template = '') {
  const bare = query.replace(/\{.*?\}|\[.*?\]|\b(by|on) \(.*?\)/g, ' ');
  const names = wordsIn(bare, /\b([a-z]\w*)\b(?!\s*\()/g).filter((name) => !['and', 'or', 'up'].includes(name));
  const grouped = wordsIn(query, /\bby \((.*?)\)/g);
  const shown = wordsIn(template, /\{\{\s*(?:\$labels\.)?(\w+)/g);
  const lost = grouped.length > 0 ? shown.filter((label) => !grouped.includes(label)) : [];
  const unknown = names.flatMap((name) => {
    const samples = metrics.all(name);
    if (samples.length === 0) return name;
    const selected = wordsIn(new RegExp(`${name}\\{(.*?)\\}`).exec(query)?.[1] ?? '', /(\w+)[=!]/g);
    return [...selected, ...grouped, ...shown].filter(
      (label) => !TARGET_LABELS.includes(label) && !samples.some(({ labels }) => label in labels),
    );
  });
  return [...new Set([...unknown, ...lost])];
}

t.test('a broker with a backlog of each kind', async (t) => {
  const { endpoints } = await startSpied(t, { dataDir: t.testdir() });
  await makeBacklogs(endpoints);
  const connection = await amqp.connect(endpoints.amqp);
  await (await connection.createChannel()).get('jobs');
  const metrics = await eventually(async () => {
    const scraped = await scrape(endpoints);
    return scraped.value('kafka_consumergroup_lag') === 2 && scraped;
  }, 'the last marker');
  await connection.close();
  const { value } = metrics;

  await t.test('has the series that existing dashboards expect', async (t) => {
    const partition = { topic: 'orders', partition: '0' };
    t.equal(value('kafka_topic_partition_current_offset', partition), 7);
    t.equal(value('kafka_consumergroup_current_offset', { consumergroup: 'billing', ...partition }), 1);
    t.equal(value('kafka_consumergroup_lag_sum', { consumergroup: 'billing', topic: 'orders' }), 2);
    t.ok(value('kafka_consumergroup_lag_seconds', partition) >= 60);
    t.equal(value('rabbitmq_queue_messages_ready', { vhost: '/', queue: 'jobs' }), 1);
    t.equal(value('rabbitmq_queue_messages_unacked', { vhost: '/', queue: 'jobs' }), 1);
    t.equal(value('rabbitmq_global_messages_received_total', { protocol: 'amqp091' }), 2);
    const topic = 'persistent://public/default/orders';
    t.equal(value('pulsar_subscription_back_log', { namespace: 'public/default', topic, subscription: 'audit' }), 3);
  });

  await t.test('has the same figures for every kind and protocol', async (t) => {
    const backlogs = metrics
      .all('headrace_backlog_messages')
      .map(({ labels, value }) => `${labels.kind} ${labels.name} ${value}`);
    t.same(backlogs.sort(), ['group billing 2', 'queue jobs 2', 'subscription audit 3']);
    t.ok(value('headrace_backlog_age_seconds', { name: 'audit' }) >= 60);
    t.ok(value('headrace_backlog_held_bytes', { name: 'jobs' }) > 0);
    t.equal(value('headrace_messages_in_total', { protocol: 'kafka' }), 4);
    t.equal(value('headrace_publish_duration_seconds_bucket', { protocol: 'kafka', le: '+Inf' }), 3);
    t.equal(value('headrace_connections', { protocol: 'amqp' }), 1);
    t.ok(value('headrace_journal_sync_duration_seconds_count') > 0);
    t.ok(value('headrace_journal_sync_duration_seconds_sum') > 0);
  });

  await t.test('exports all that the dashboard and the alerts use', async (t) => {
    const { panels, templating } = JSON.parse(read('deploy/monitoring/dashboard.json'));
    const rules = parse(read('deploy/monitoring/alerts.yaml')).groups.flatMap((group) => group.rules);
    const uses = [
      ...panels.flatMap(({ targets = [] }) => targets).map(({ expr, legendFormat }) => [expr, legendFormat]),
      ...rules.map(({ expr, annotations }) => [expr, Object.values(annotations).join()]),
      ...templating.list
        .filter(({ type }) => type === 'query')
        .map(({ query }) => /^label_values\((.+), (\w+)\)$/.exec(query))
        .map(([, series, label]) => [series, `{{${label}}}`]),
    ];
    for (const [query, template] of uses) t.same(missingFrom(metrics, query, template), [], query);
    const wrong = 'sum by (colour) (rate(headrace_connections{size="1"}[1m])) + headrace_nothing';
    t.same(missingFrom(metrics, wrong, '{{protocol}}'), ['size', 'colour', 'headrace_nothing', 'protocol']);
  });

  await t.test('exports every metric, and the manual lists those and no others', async (t) => {
    const names = FAMILIES.map(({ name }) => name);
    t.same(
      names.filter((name) => value(name) === undefined && value(`${name}_count`) === undefined),
      [],
    );
    const listed = wordsIn(read('docs/monitoring.md'), /`((?:headrace|kafka|rabbitmq|pulsar|process|nodejs)_\w+)`/g);
    const labels = metrics.samples.flatMap((sample) => Object.keys(sample.labels));
    t.same([...new Set(listed)].filter((word) => !labels.includes(word)).sort(), names.sort());
  });
});

t.test('a histogram counts each batch in the buckets from its own up', async (t) => {
  const { endpoints, view } = await startSpied(t);
  for (const elapsedMs of [0, LATENCY_BOUNDS_MS[1], 3_600_000]) view.operations.trafficOf('mine').stored(elapsedMs);
  const { all, value } = await scrape(endpoints);
  const [name, labels] = ['headrace_publish_duration_seconds', { protocol: 'mine' }];
  t.same(
    all(`${name}_bucket`, labels).map((bucket) => [bucket.labels.le, bucket.value]),
    [...LATENCY_BOUNDS_MS.map((boundMs, index) => [`${boundMs / 1000}`, index === 0 ? 1 : 2]), ['+Inf', 3]],
  );
  t.same(
    [value(`${name}_count`, labels), value(`${name}_sum`, labels)],
    [3, (3_600_000 + LATENCY_BOUNDS_MS[1]) / 1000],
  );
});

t.test('what the admin API publishes is traffic, and what a stream retains is no backlog', async (t) => {
  const { endpoints } = await startSpied(t);
  const client = checkedClient(endpoints.http);
  await client.createTopic({ name: 'orders' });
  await client.publish(topicTarget('orders'), valued('a', 'b'));
  await client.createBacklog(queue('events'), { type: 'stream' });
  await client.publish(queue('events'), valued('kept'));
  const { all, value } = await scrape(endpoints);
  t.equal(value('headrace_messages_in_total', { protocol: 'http' }), 2);
  t.same([all('headrace_backlog_held_bytes'), value('rabbitmq_queue_messages')], [[], 1]);
  t.hasStrict(await client.backlogs(), { items: [{ messages: 1, isRetention: true }], totals: { messages: 0 } });
});

t.test('in a cluster each topic, group, queue and subscription is on one broker', async (t) => {
  const cluster = await InProcessCluster.start(2);
  t.teardown(() => cluster.stop());
  await makeBacklogs(cluster.members[0].endpoints, 24);
  const scrapes = await Promise.all(cluster.members.map(({ endpoints }) => scrape(endpoints)));
  const all = (name) => scrapes.flatMap((metrics) => metrics.all(name));
  const owned = scrapes
    .flatMap(({ samples }) => samples.map(({ series }) => series))
    .filter((series) => /^(kafka_|pulsar_|rabbitmq_queue_|headrace_backlog_|headrace_partition_)/.test(series));
  t.equal(new Set(owned).size, owned.length);
  t.match(all('kafka_brokers'), { length: 1, 0: { value: 2 } });
  t.match(all('kafka_topic_partitions'), [{ value: 24 }]);
  t.match(all('kafka_consumergroup_lag_sum'), [{ labels: { consumergroup: 'billing' } }]);
  t.match(all('rabbitmq_queue_messages'), [{ value: 2 }]);
  for (const name of ['kafka_topic_partition_current_offset', 'pulsar_subscription_back_log']) {
    t.equal(all(name).length, 24, name);
  }
  t.match(all('headrace_bundles_owned'), [{ value: 6 }, { value: 6 }]);
  t.same(all('headrace_disk_free_bytes'), []);
  t.same(
    all('headrace_metrics_source_failed').filter(({ value }) => value !== 0),
    [],
  );
});
