import org.apache.pulsar.PulsarVersion;

/** Pulsar's Java client. Usage: PulsarChecks URL */
public final class PulsarChecks {
  public static void main(String[] args) throws Exception {
    Broker broker = new Broker(args[0]);
    Checks checks = new Checks();
    new ProducerChecks(broker).addTo(checks);
    new SubscriptionChecks(broker).addTo(checks);
    new AckChecks(broker).addTo(checks);
    new ReaderChecks(broker).addTo(checks);
    new StageChecks().addTo(checks);
    checks.runAndExit(PulsarVersion.getVersion(), 4);
  }
}
