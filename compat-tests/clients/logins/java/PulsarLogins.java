import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.PulsarVersion;
import org.apache.pulsar.client.api.Authentication;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.impl.auth.AuthenticationBasic;

/** Pulsar's Java client over TLS. Usage: PulsarLogins FOLDER */
public final class PulsarLogins {
  private static Folder folder;

  public static void main(String[] args) throws Exception {
    folder = new Folder(args[0]);
    String token = folder.text("token");
    var checks = new Checks();
    checks.add("logins", "token", () -> roundTrip(AuthenticationFactory.token(token)));
    checks.add("logins", "basic", () -> roundTrip(basic(folder.text("password"))));
    checks.add("logins", "tls", () ->
        roundTrip(AuthenticationFactory.TLS(folder.path("ann.crt"), folder.path("ann.key"))));
    checks.add("refusals", "a wrong password", () -> expectRefusal(basic("wrong")));
    checks.add("refusals", "a wrong token", () -> expectRefusal(AuthenticationFactory.token("wrong")));
    checks.add("refusals", "an untrusted authority", () -> expectDistrust(AuthenticationFactory.token(token)));
    checks.runAndExit(PulsarVersion.getVersion(), 2);
  }

  private static Authentication basic(String password) {
    var login = new AuthenticationBasic();
    login.configure("{\"userId\": \"ann\", \"password\": \"%s\"}".formatted(password));
    return login;
  }

  private static void expectRefusal(Authentication login) throws Exception {
    Checks.expectFailure(PulsarClientException.AuthenticationException.class, () -> roundTrip(login));
  }

  /** The client tries a failed handshake again until its timeout, and tells the cause only to its log. */
  private static void expectDistrust(Authentication login) throws Exception {
    var log = new ByteArrayOutputStream();
    var original = System.err;
    System.setErr(new PrintStream(log, true));
    try {
      var client = connect("other-ca.crt", login);
      var attempt = client.newProducer().topic(Checks.unique("ann")).createAsync();
      Checks.eventually(() -> log.toString().contains("SSLHandshakeException"), true);
      Checks.expect(attempt.isDone() && !attempt.isCompletedExceptionally(), false);
    } finally {
      System.setErr(original);
      System.err.print(log);
    }
  }

  private static PulsarClient connect(String authority, Authentication login) throws Exception {
    return PulsarClient.builder().serviceUrl(folder.text("native")).authentication(login)
        .tlsTrustCertsFilePath(folder.path(authority)).enableTlsHostnameVerification(true).build();
  }

  private static void roundTrip(Authentication login) throws Exception {
    try (var client = connect("ca.crt", login)) {
      String topic = Checks.unique("ann");
      var consumer = client.newConsumer().topic(topic).subscriptionName(topic).subscribe();
      client.newProducer().topic(topic).create().send("hello".getBytes());
      Checks.expect(new String(consumer.receive((int) Checks.TIMEOUT.toSeconds(), TimeUnit.SECONDS).getValue()), "hello");
    }
  }
}
