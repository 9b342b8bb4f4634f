import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.RpcClient;
import com.rabbitmq.client.RpcClientParams;
import com.rabbitmq.client.UnroutableRpcRequestException;
import com.rabbitmq.client.impl.ClientVersion;
import java.math.BigDecimal;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** RabbitMQ's own Java client. Each check has a connection and a channel to itself. */
final class RabbitChecks {
  private static final int TIMEOUT_MS = (int) Checks.TIMEOUT.toMillis();

  interface Scenario {
    void run(RabbitChecks scene) throws Exception;
  }

  private final List<Socket> sockets = new CopyOnWriteArrayList<>();
  private final List<String> queues = new ArrayList<>();
  private final Connection connection;
  private final Channel channel;

  public static void main(String[] args) throws Exception {
    Checks checks = new Checks();
    Map.<String, Scenario>ofEntries(
        Map.entry("publish: confirms cover every message", RabbitChecks::confirms),
        Map.entry("publish: field types come back", RabbitChecks::fieldTypes),
        Map.entry("publish: a transaction covers acks and publishes", RabbitChecks::transaction),
        Map.entry("routing: CC and BCC add keys", RabbitChecks::copies),
        Map.entry("RPC: RpcClient gets replies and returns", RabbitChecks::rpc),
        Map.entry("consume: a single active consumer hands over", RabbitChecks::singleActive),
        Map.entry("consume: the higher consumer priority wins", RabbitChecks::consumerPriority),
        Map.entry("queues: a quorum queue dead-letters at its delivery limit", RabbitChecks::deliveryLimit),
        Map.entry("queues: a stream is read twice", RabbitChecks::stream),
        Map.entry("recovery: topology and consumers return after a cut", RabbitChecks::recovery))
      .forEach((title, scenario) -> checks.add(title.split(": ")[0], title.split(": ")[1], () -> {
        RabbitChecks scene = new RabbitChecks(args[0]);
        scenario.run(scene);
        for (String queue : scene.queues) scene.channel.queueDelete(queue);
        scene.connection.close();
      }));
    checks.runAndExit(ClientVersion.VERSION, 4);
  }

  private RabbitChecks(String url) throws Exception {
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(url);
    factory.setChannelRpcTimeout(TIMEOUT_MS);
    factory.setNetworkRecoveryInterval(200);
    factory.setSocketConfigurator(sockets::add);
    connection = factory.newConnection();
    channel = connection.createChannel();
  }

  private void confirms() throws Exception {
    String queue = queue(null);
    channel.confirmSelect();
    for (int number = 0; number < 2000; number++) send(queue, "m" + number);
    channel.waitForConfirmsOrDie(TIMEOUT_MS);
    Checks.expect(channel.messageCount(queue), 2000L);
  }

  private void fieldTypes() throws Exception {
    String queue = queue(null);
    Map<String, Object> headers = Map.of("byte", (byte) -1, "short", (short) -2, "int", 3, "long", 4L, "float", 1.5f,
        "double", 2.5, "decimal", new BigDecimal("1.25"), "date", new Date(17_000), "list", List.of(true, 1));
    channel.basicPublish("", queue, new BasicProperties.Builder().headers(headers).build(), new byte[0]);
    Checks.expect(next(consume(channel, queue, Map.of())).getProperties().getHeaders(), headers);
  }

  private void transaction() throws Exception {
    String input = queue(null);
    String output = queue(null);
    send(input, "order");
    channel.txSelect();
    long tag = channel.basicGet(input, false).getEnvelope().getDeliveryTag();
    channel.basicAck(tag, false);
    send(output, "dropped");
    channel.txRollback();
    channel.basicAck(tag, false);
    send(output, "kept");
    channel.txCommit();
    channel.basicRecover();
    Checks.expect(List.of(drain(input), drain(output)), List.of(List.of(), List.of("kept")));
  }

  private void copies() throws Exception {
    String copied = queue(null);
    String blind = queue(null);
    Map<String, Object> headers = Map.of("CC", List.of(copied), "BCC", List.of(blind));
    channel.basicPublish("", "nowhere", new BasicProperties.Builder().headers(headers).build(), "memo".getBytes());
    Checks.expect(drain(copied), List.of("memo"));
    Checks.expect(List.copyOf(channel.basicGet(blind, true).getProps().getHeaders().keySet()), List.of("CC"));
  }

  private void rpc() throws Exception {
    String queue = queue(null);
    channel.basicConsume(queue, true, (tag, request) -> {
      BasicProperties asked = request.getProperties();
      BasicProperties reply = new BasicProperties.Builder().correlationId(asked.getCorrelationId()).build();
      channel.basicPublish("", asked.getReplyTo(), reply, text(request).toUpperCase().getBytes());
    }, tag -> {});
    Checks.expect(rpcClient(queue).stringCall("ping"), "PING");
    Checks.expectFailure(UnroutableRpcRequestException.class, () -> rpcClient("nowhere").stringCall("ping"));
  }

  private void singleActive() throws Exception {
    String queue = queue(Map.of("x-single-active-consumer", true));
    Channel first = connection.createChannel();
    BlockingQueue<Delivery> active = consume(first, queue, Map.of());
    BlockingQueue<Delivery> standby = consume(channel, queue, Map.of());
    for (String body : List.of("a", "b")) send(queue, body);
    Checks.expect(List.of(text(next(active)), text(next(active))), List.of("a", "b"));
    first.close();
    Checks.expect(List.of(text(next(standby)), text(next(standby))), List.of("a", "b"));
  }

  private void consumerPriority() throws Exception {
    String queue = queue(null);
    channel.basicQos(2);
    BlockingQueue<Delivery> low = consume(channel, queue, Map.of());
    BlockingQueue<Delivery> high = consume(channel, queue, Map.of("x-priority", 5));
    for (String body : List.of("a", "b", "c")) send(queue, body);
    Checks.expect(List.of(text(next(high)), text(next(high)), text(next(low))), List.of("a", "b", "c"));
  }

  private void deliveryLimit() throws Exception {
    String dead = queue(null);
    String queue = queue(Map.of("x-queue-type", "quorum", "x-delivery-limit", 2,
        "x-dead-letter-exchange", "", "x-dead-letter-routing-key", dead));
    BlockingQueue<Delivery> inbox = consume(channel, queue, Map.of());
    send(queue, "poison");
    for (long count = 0; count <= 2; count++) {
      Delivery delivery = next(inbox);
      if (count > 0) Checks.expect(header(delivery, "x-delivery-count"), String.valueOf(count));
      channel.basicReject(delivery.getEnvelope().getDeliveryTag(), true);
    }
    Checks.expect(header(next(consume(channel, dead, Map.of())), "x-first-death-reason"), "delivery_limit");
  }

  private void stream() throws Exception {
    String queue = queue(Map.of("x-queue-type", "stream", "x-max-age", "1h"));
    for (int number = 0; number < 20; number++) send(queue, "m" + number);
    channel.basicQos(5);
    for (int reader = 0; reader < 2; reader++) {
      BlockingQueue<Delivery> inbox = consume(channel, queue, Map.of("x-stream-offset", "first"));
      for (int offset = 0; offset < 20; offset++) {
        Delivery delivery = next(inbox);
        Checks.expect(text(delivery) + "@" + header(delivery, "x-stream-offset"), "m" + offset + "@" + offset);
        channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
      }
    }
  }

  private void recovery() throws Exception {
    String key = Checks.unique("java");
    String queue = channel.queueDeclare().getQueue();
    channel.queueBind(queue, "amq.direct", key);
    BlockingQueue<Delivery> inbox = consume(channel, queue, Map.of());
    sockets.get(0).close();
    Checks.eventually(() -> sockets.size() == 2 && channel.isOpen(), true);
    // The channel reopens before the queue and its binding do, so early messages reach nobody.
    Checks.eventually(() -> {
      channel.basicPublish("amq.direct", key, null, "back".getBytes());
      return inbox.isEmpty();
    }, false);
    Checks.expect(text(next(inbox)), "back");
  }

  private RpcClient rpcClient(String queue) throws Exception {
    RpcClientParams params = new RpcClientParams().channel(connection.createChannel());
    return new RpcClient(params.exchange("").routingKey(queue).timeout(TIMEOUT_MS).useMandatory());
  }

  private String queue(Map<String, Object> arguments) throws Exception {
    String name = channel.queueDeclare(Checks.unique("java"), true, false, false, arguments).getQueue();
    queues.add(name);
    return name;
  }

  private void send(String queue, String body) throws Exception {
    channel.basicPublish("", queue, MessageProperties.PERSISTENT_BASIC, body.getBytes());
  }

  private List<String> drain(String queue) throws Exception {
    List<String> bodies = new ArrayList<>();
    for (GetResponse got; (got = channel.basicGet(queue, true)) != null; ) bodies.add(new String(got.getBody()));
    return bodies;
  }

  private static BlockingQueue<Delivery> consume(Channel on, String queue, Map<String, Object> arguments)
      throws Exception {
    BlockingQueue<Delivery> inbox = new LinkedBlockingQueue<>();
    on.basicConsume(queue, false, arguments, (tag, delivery) -> inbox.add(delivery), tag -> {});
    return inbox;
  }

  private static Delivery next(BlockingQueue<Delivery> inbox) throws Exception {
    Delivery delivery = inbox.poll(TIMEOUT_MS, TimeUnit.MILLISECONDS);
    if (delivery == null) throw new AssertionError("gave up waiting for a delivery");
    return delivery;
  }

  private static String text(Delivery delivery) {
    return new String(delivery.getBody());
  }

  private static String header(Delivery delivery, String name) {
    return String.valueOf(delivery.getProperties().getHeaders().get(name));
  }
}
