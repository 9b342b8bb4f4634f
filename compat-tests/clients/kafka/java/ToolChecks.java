import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.errors.RecordTooLargeException;

/** Kafka's command-line tools. Changes are awaited, as Kafka applies them late. Usage: ToolChecks BROKERS */
public final class ToolChecks {
  private final Cluster cluster;
  private final Tool topics;
  private final Tool configs;
  private final Tool groups;
  private final Tool getOffsets;
  private final Tool deleteRecords;
  private final Tool transactions;

  private ToolChecks(String brokers) {
    cluster = new Cluster(brokers);
    topics = new Tool("org.apache.kafka.tools.TopicCommand", brokers);
    configs = new Tool("kafka.admin.ConfigCommand", brokers);
    groups = new Tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", brokers);
    getOffsets = new Tool("org.apache.kafka.tools.GetOffsetShell", brokers);
    deleteRecords = new Tool("org.apache.kafka.tools.DeleteRecordsCommand", brokers);
    transactions = new Tool("org.apache.kafka.tools.TransactionsCommand", brokers);
  }

  public static void main(String[] args) throws Exception {
    var tools = new ToolChecks(args[0]);
    var checks = new Checks();
    checks.add("admin", "topics: create, list, describe, add partitions and delete", tools::topicLife);
    checks.add("admin", "topics: a duplicate and fewer partitions are refused", tools::topicRefusals);
    checks.add("admin", "configs: a topic's setting takes effect until it is deleted", tools::topicConfig);
    checks.add("admin", "configs: a broker describes its settings", tools::brokerConfig);
    checks.add("admin", "get-offsets: earliest, latest and by time", tools::offsets);
    checks.add("admin", "delete-records: moves the start of a partition", tools::truncate);
    for (String protocol : List.of("classic", "consumer")) {
      checks.add("groups", "consumer-groups: describe a " + protocol + " group", () -> tools.describe(protocol));
      checks.add("groups", "consumer-groups: reset and delete a " + protocol + " group", () -> tools.reset(protocol));
    }
    checks.add("transactions", "transactions: list, describe and describe-producers", tools::describeTransaction);
    checks.add("transactions", "transactions: forceTerminateTransaction aborts and fences", tools::terminate);
    checks.runAndExit(Cluster.CLIENT_VERSION, 1);
  }

  /** The first group of every match. */
  private static List<String> find(String regex, List<String> lines) {
    return Pattern.compile(regex).matcher(String.join("\n", lines)).results().map(match -> match.group(1)).toList();
  }

  private void topicLife() throws Exception {
    String topic = Checks.unique("tools");
    String named = " --topic " + topic;
    var created = topics.run("--create --partitions 2 --replication-factor 1 --config retention.ms=3600000" + named);
    Checks.expect(created, List.of("Created topic " + topic + "."));
    Checks.eventually(() -> topics.run("--list" + named), List.of(topic));
    Checks.expect(find("retention\\.ms=(\\d+)", topics.run("--describe" + named)), List.of("3600000"));
    topics.run("--alter --partitions 3" + named);
    String healthyPartition = "Partition: (\\d+) Leader: (\\d+) Replicas: \\2 Isr: \\2";
    Checks.eventually(() -> find(healthyPartition, topics.run("--describe" + named)), List.of("0", "1", "2"));
    Checks.expect(cluster.produce(List.of(new ProducerRecord<>(topic, 2, "k", "v"))), List.of(0L));
    topics.run("--delete" + named);
    Checks.eventually(() -> topics.run("--list" + named), List.of());
  }

  private void topicRefusals() throws Exception {
    String named = " --topic " + cluster.createTopic(2);
    var duplicate = topics.attempt("--create" + named);
    Checks.expect(List.of(duplicate.exitCode(), duplicate.output().contains("already exists")), List.of(1, true));
    Checks.expect(topics.attempt("--alter --partitions 1" + named).exitCode(), 1);
    Checks.expect(find("PartitionCount: (\\d+)", topics.run("--describe" + named)), List.of("2"));
  }

  private void topicConfig() throws Exception {
    String topic = cluster.createTopic(1);
    String entity = " --entity-type topics --entity-name " + topic;
    String setting = "(?m)^(\\S+) sensitive=false";
    var large = Cluster.records(topic, "x".repeat(5000));
    configs.run("--alter --add-config max.message.bytes=1000" + entity);
    Checks.eventually(() -> find(setting, configs.run("--describe" + entity)), List.of("max.message.bytes=1000"));
    Checks.expectFailure(RecordTooLargeException.class, () -> cluster.produce(large));
    configs.run("--alter --delete-config max.message.bytes" + entity);
    Checks.eventually(() -> find(setting, configs.run("--describe" + entity)), List.of());
    Checks.expect(cluster.produce(large), List.of(0L));
  }

  private void brokerConfig() throws Exception {
    int id = cluster.admin.describeCluster().nodes().get().iterator().next().id();
    var lines = configs.run("--describe --all --entity-type brokers --entity-name " + id);
    Checks.expect(find("(?m)^message\\.max\\.bytes=(\\d+)", lines), List.of("1048588"));
  }

  private void offsets() throws Exception {
    String topic = cluster.createTopic(2);
    long nowMs = System.currentTimeMillis();
    for (long ageMs : List.of(3000L, 1000L, 2000L)) {
      cluster.produce(List.of(new ProducerRecord<>(topic, 0, nowMs - ageMs, "k", "v")));
    }
    String query = "--topic " + topic + " --time ";
    Checks.expect(getOffsets.run(query + "earliest"), List.of(topic + ":0:0", topic + ":1:0"));
    Checks.expect(getOffsets.run(query + "latest"), List.of(topic + ":0:3", topic + ":1:0"));
    Checks.expect(getOffsets.run(query + "max-timestamp"), List.of(topic + ":0:1"));
    Checks.expect(getOffsets.run(query + (nowMs - 2500)), List.of(topic + ":0:1"));
  }

  private void truncate() throws Exception {
    String topic = cluster.createTopic(1);
    cluster.produce(Cluster.records(topic, "a", "b", "c"));
    String request = "{\"version\":1,\"partitions\":[{\"topic\":\"" + topic + "\",\"partition\":0,\"offset\":2}]}";
    var file = Files.writeString(Files.createTempFile("offsets", ".json"), request);
    Checks.expect(find("low_watermark: (\\d+)", deleteRecords.run("--offset-json-file " + file)), List.of("2"));
    Checks.expect(getOffsets.run("--time earliest --topic " + topic), List.of(topic + ":0:2"));
    Checks.expect(Cluster.positions(cluster.read(topic, 1)), List.of("0@2=c"));
  }

  /** A member that has committed offset 2, of 3. */
  private Member laggingMember(String topic, String group, String protocol) throws Exception {
    cluster.produce(Cluster.records(topic, "a", "b"));
    var member = new Member(cluster, topic, group, Map.of("group.protocol", protocol, "client.id", "lagging"));
    member.take(2);
    member.consumer.commitSync();
    cluster.produce(Cluster.records(topic, "c"));
    return member;
  }

  private void describe(String protocol) throws Exception {
    String topic = cluster.createTopic(1);
    String group = Checks.unique("group");
    String describe = "--describe --group " + group;
    try (var member = laggingMember(topic, group, protocol)) {
      String listed = "(?m)^" + group + " (.*)";
      String type = protocol.equals("classic") ? "Classic" : "Consumer";
      Checks.eventually(() -> find(listed, groups.run("--list --type --state")), List.of(type + " Stable"));
      var offsets = groups.table(describe, "TOPIC", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CLIENT-ID");
      Checks.expect(offsets, List.of(topic + " 2 3 1 lagging"));
      var members = groups.table(describe + " --members", "CONSUMER-ID", "#PARTITIONS");
      Checks.expect(members, List.of(member.consumer.groupMetadata().memberId() + " 1"));
      Checks.expect(find("(GroupNotEmptyException)", groups.run("--delete --group " + group)).size(), 1);
    }
    Checks.eventually(() -> find("(Empty 0)$", groups.run(describe + " --state")), List.of("Empty 0"));
  }

  private void reset(String protocol) throws Exception {
    String topic = cluster.createTopic(1);
    String group = Checks.unique("group");
    String target = " --group " + group + " --topic " + topic;
    laggingMember(topic, group, protocol).close();
    Checks.expect(groups.table("--reset-offsets --shift-by -1 --execute" + target, "NEW-OFFSET"), List.of("1"));
    try (var member = new Member(cluster, topic, group, Map.of("group.protocol", protocol))) {
      Checks.expect(Cluster.values(member.take(2)), List.of("b", "c"));
    }
    Checks.expect(groups.table("--delete-offsets" + target, "PARTITION", "STATUS"), List.of("0 Successful"));
    Checks.expect(cluster.admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get(), Map.of());
    Checks.expect(find("(was successful)", groups.run("--delete --group " + group)).size(), 1);
    Checks.expect(groups.run("--list").contains(group), false);
  }

  private void describeTransaction() throws Exception {
    String topic = cluster.createTopic(1);
    String id = Checks.unique("txn");
    String describe = "describe --transactional-id " + id;
    String producers = "describe-producers --partition 0 --topic " + topic;
    try (var producer = cluster.transactionalProducer(id)) {
      producer.beginTransaction();
      Cluster.send(producer, Cluster.records(topic, "a", "b"));
      Checks.expect(transactions.table("list", "TransactionalId", "TransactionState").contains(id + " Ongoing"), true);
      var described = transactions.table(describe, "TransactionState", "TransactionTimeoutMs", "TopicPartitions");
      Checks.expect(described, List.of("Ongoing 60000 " + topic + "-0"));
      String identity = transactions.table(describe, "ProducerId", "ProducerEpoch").get(0);
      var active =
          transactions.table(producers, "ProducerId", "ProducerEpoch", "LastSequence", "CurrentTransactionStartOffset");
      Checks.expect(active, List.of(identity + " 1 0"));
      producer.commitTransaction();
    }
    Checks.eventually(() -> transactions.table(describe, "TransactionState"), List.of("CompleteCommit"));
    Checks.expect(transactions.table(producers, "CurrentTransactionStartOffset"), List.of("None"));
  }

  private void terminate() throws Exception {
    String topic = cluster.createTopic(1);
    String id = Checks.unique("txn");
    try (var producer = cluster.transactionalProducer(id)) {
      producer.beginTransaction();
      Cluster.send(producer, Cluster.records(topic, "stuck"));
      cluster.produce(Cluster.records(topic, "after"));
      transactions.run("forceTerminateTransaction --transactionalId " + id);
      Checks.expect(Cluster.values(cluster.read(topic, 1)), List.of("after"));
      Checks.expectFailure(ProducerFencedException.class, producer::commitTransaction);
    }
  }
}
