import com.rabbitmq.client.AuthenticationFailureException;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultSaslConfig;
import com.rabbitmq.client.impl.ClientVersion;
import java.io.FileInputStream;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.TrustManagerFactory;

/** RabbitMQ's Java client over TLS. Usage: RabbitLogins FOLDER */
public final class RabbitLogins {
  private static final char[] NO_PASSWORD = {};
  private static Folder folder;

  public static void main(String[] args) throws Exception {
    folder = new Folder(args[0]);
    String password = folder.text("password");
    var checks = new Checks();
    checks.add("logins", "PLAIN", () -> roundTrip(plain("ca.crt", password)));
    checks.add("logins", "EXTERNAL", () -> {
      var factory = factory("ca.crt", ownKeys());
      factory.setSaslConfig(DefaultSaslConfig.EXTERNAL);
      roundTrip(factory);
    });
    checks.add("refusals", "a wrong password", () ->
        Checks.expectFailure(AuthenticationFailureException.class, () -> roundTrip(plain("ca.crt", "wrong"))));
    checks.add("refusals", "an untrusted authority", () ->
        Checks.expectFailure(SSLHandshakeException.class, () -> roundTrip(plain("other-ca.crt", password))));
    checks.runAndExit(ClientVersion.VERSION, 4);
  }

  private static Certificate certificate(String name) throws Exception {
    try (var input = new FileInputStream(folder.path(name))) {
      return CertificateFactory.getInstance("X.509").generateCertificate(input);
    }
  }

  private static KeyStore emptyStore() throws Exception {
    var store = KeyStore.getInstance("JKS");
    store.load(null, null);
    return store;
  }

  private static KeyManager[] ownKeys() throws Exception {
    byte[] encoded = Base64.getMimeDecoder().decode(folder.text("ann.key").replaceAll("-----.*-----", ""));
    var key = KeyFactory.getInstance("EC").generatePrivate(new PKCS8EncodedKeySpec(encoded));
    var store = emptyStore();
    store.setKeyEntry("ann", key, NO_PASSWORD, new Certificate[] {certificate("ann.crt")});
    var keys = KeyManagerFactory.getInstance("SunX509");
    keys.init(store, NO_PASSWORD);
    return keys.getKeyManagers();
  }

  private static ConnectionFactory factory(String authority, KeyManager[] keys) throws Exception {
    var store = emptyStore();
    store.setCertificateEntry("authority", certificate(authority));
    var trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    var context = SSLContext.getInstance("TLS");
    context.init(keys, trust.getTrustManagers(), null);
    var factory = new ConnectionFactory();
    factory.useSslProtocol(context);
    factory.enableHostnameVerification();
    factory.setUri(folder.text("amqp"));
    return factory;
  }

  private static ConnectionFactory plain(String authority, String password) throws Exception {
    var factory = factory(authority, null);
    factory.setUsername("ann");
    factory.setPassword(password);
    return factory;
  }

  private static void roundTrip(ConnectionFactory factory) throws Exception {
    try (var connection = factory.newConnection()) {
      var channel = connection.createChannel();
      String queue = channel.queueDeclare(Checks.unique("ann"), false, true, false, null).getQueue();
      channel.confirmSelect();
      channel.basicPublish("", queue, null, "hello".getBytes());
      channel.waitForConfirmsOrDie(Checks.TIMEOUT.toMillis());
      Checks.expect(new String(channel.basicGet(queue, true).getBody()), "hello");
    }
  }
}
