import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.errors.SslAuthenticationException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.AppInfoParser;

/** Kafka's Java client over TLS. Usage: KafkaLogins FOLDER */
public final class KafkaLogins {
  private static Folder folder;

  public static void main(String[] args) throws Exception {
    folder = new Folder(args[0]);
    String password = folder.text("password");
    var checks = new Checks();
    for (String mechanism : List.of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")) {
      checks.add("logins", mechanism, () -> roundTrip(sasl("ca.crt", mechanism, password)));
      checks.add("refusals", mechanism + " with a wrong password", () ->
          Checks.expectFailure(SaslAuthenticationException.class, () -> roundTrip(sasl("ca.crt", mechanism, "wrong"))));
    }
    checks.add("logins", "a certificate", () -> roundTrip(certified()));
    checks.add("refusals", "an untrusted authority", () ->
        Checks.expectFailure(SslAuthenticationException.class, () -> roundTrip(sasl("other-ca.crt", "PLAIN", password))));
    checks.runAndExit(AppInfoParser.getVersion(), 4);
  }

  private static Map<String, Object> trusting(String authority) throws Exception {
    return new HashMap<>(Map.of(
        "bootstrap.servers", folder.text("kafka"),
        "security.protocol", "SSL",
        "ssl.truststore.type", "PEM",
        "ssl.truststore.location", folder.path(authority)));
  }

  private static Map<String, Object> sasl(String authority, String mechanism, String password) throws Exception {
    String module = mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
    var config = trusting(authority);
    config.put("security.protocol", "SASL_SSL");
    config.put("sasl.mechanism", mechanism);
    config.put("sasl.jaas.config",
        "org.apache.kafka.common.security.%s required username=\"ann\" password=\"%s\";".formatted(module, password));
    return config;
  }

  private static Map<String, Object> certified() throws Exception {
    var config = trusting("ca.crt");
    config.put("ssl.keystore.type", "PEM");
    config.put("ssl.keystore.certificate.chain", folder.text("ann.crt"));
    config.put("ssl.keystore.key", folder.text("ann.key"));
    return config;
  }

  private static void roundTrip(Map<String, Object> config) throws Exception {
    String topic = Checks.unique("ann");
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      producer.send(new ProducerRecord<>(topic, "hello")).get();
    }
    config.putAll(Map.of("group.id", topic, "auto.offset.reset", "earliest", "fetch.max.wait.ms", "50"));
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      Checks.eventually(() -> {
        for (var record : consumer.poll(Duration.ofMillis(100))) return record.value();
        return null;
      }, "hello");
    }
  }
}
