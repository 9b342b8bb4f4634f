import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints each value that it gets past, and tries "poison" again for ever. Arguments: brokers, topic, group protocol. */
public class StuckConsumer {
  public static void main(String[] args) throws Exception {
    var config = new HashMap<String, Object>(Map.of(
        "bootstrap.servers", args[0], "group.id", args[1], "group.protocol", args[2], "auto.commit.interval.ms", 20));
    if (args[2].equals("classic")) config.put("heartbeat.interval.ms", 500);
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(args[1]));
      while (true) {
        var records = consumer.poll(Duration.ofMillis(50));
        for (var partition : records.partitions()) {
          for (var record : records.records(partition)) {
            if (record.value().equals("poison")) {
              consumer.seek(partition, record.offset());
              Thread.sleep(20);
              break;
            }
            System.out.println(record.value());
          }
        }
      }
    }
  }
}
