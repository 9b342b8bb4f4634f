import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.springframework.amqp.AmqpRejectAndDontRequeueException;
import org.springframework.amqp.core.AnonymousQueue;
import org.springframework.amqp.core.BindingBuilder;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageListener;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.core.TopicExchange;
import org.springframework.amqp.rabbit.connection.CachingConnectionFactory;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.amqp.rabbit.core.RabbitAdmin;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.DirectMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.SimpleMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.adapter.MessageListenerAdapter;
import org.springframework.amqp.rabbit.listener.adapter.ReplyingMessageListener;
import org.springframework.context.support.GenericApplicationContext;

/** Spring AMQP. Each check has an application context to itself, whose admin declares the beans that it is given. */
final class SpringChecks {
  private static final long TIMEOUT_MS = Checks.TIMEOUT.toMillis();

  interface Scenario {
    void run(SpringChecks scene) throws Exception;
  }

  private final GenericApplicationContext context = new GenericApplicationContext();
  private final List<Socket> sockets = new CopyOnWriteArrayList<>();
  private final List<String> received = new CopyOnWriteArrayList<>();
  private final CachingConnectionFactory factory;
  private final RabbitTemplate template;
  private final RabbitAdmin admin;

  public static void main(String[] args) throws Exception {
    Checks checks = new Checks();
    Map.<String, Scenario>of(
        "admin: declared beans route, and are counted and purged", SpringChecks::declarations,
        "publish: correlated confirms carry returns", SpringChecks::confirms,
        "RPC: send-and-receive by direct reply-to", scene -> scene.sendAndReceive(false),
        "RPC: send-and-receive by temporary queues", scene -> scene.sendAndReceive(true),
        "consume: a direct container shares a quorum queue", SpringChecks::directContainer,
        "consume: a transacted listener rolls back its sends", SpringChecks::transacted,
        "queues: a listener's rejection is dead-lettered", SpringChecks::deadLetters,
        "recovery: an anonymous queue is declared again after a cut", SpringChecks::recovery)
      .forEach((title, scenario) -> checks.add(title.split(": ")[0], title.split(": ")[1], () -> {
        SpringChecks scene = new SpringChecks(args[0]);
        scenario.run(scene);
        scene.context.stop();
        for (Queue queue : scene.context.getBeansOfType(Queue.class).values()) {
          if (queue.isDurable()) scene.admin.deleteQueue(queue.getName());
        }
        scene.context.close();
      }));
    checks.runAndExit(RabbitTemplate.class.getPackage().getImplementationVersion(), 4);
  }

  private SpringChecks(String url) {
    factory = bean(new CachingConnectionFactory(URI.create(url)));
    factory.getRabbitConnectionFactory().setSocketConfigurator(sockets::add);
    admin = bean(new RabbitAdmin(factory));
    template = new RabbitTemplate(factory);
    template.setReplyTimeout(TIMEOUT_MS);
  }

  private void declarations() throws Exception {
    Queue queue = bean(durable().maxLength(10).maxPriority(3).lazy().build());
    TopicExchange exchange = bean(new TopicExchange(Checks.unique("spring"), true, true));
    bean(BindingBuilder.bind(queue).to(exchange).with("order.*"));
    context.refresh();
    for (String key : List.of("order.new", "user.new", "order.paid")) template.convertAndSend(exchange.getName(), key, key);
    Checks.eventually(() -> (long) admin.getQueueInfo(queue.getName()).getMessageCount(), 2L);
    Checks.expect(template.receiveAndConvert(queue.getName()), "order.new");
    Checks.expect(admin.purgeQueue(queue.getName()), 1);
    Checks.expect(admin.getQueueInfo(Checks.unique("missing")), null);
  }

  private void confirms() throws Exception {
    factory.setPublisherConfirmType(CachingConnectionFactory.ConfirmType.CORRELATED);
    factory.setPublisherReturns(true);
    template.setMandatory(true);
    Queue queue = bean(durable().build());
    context.refresh();
    for (String key : List.of(queue.getName(), "nowhere")) {
      CorrelationData sent = new CorrelationData();
      template.convertAndSend("", key, "body", sent);
      Checks.expect(sent.getFuture().get(TIMEOUT_MS, TimeUnit.MILLISECONDS).ack(), true);
      Checks.expect(sent.getReturned() != null, key.equals("nowhere"));
    }
  }

  private void sendAndReceive(boolean usesTemporaryQueues) {
    Queue queue = bean(new AnonymousQueue());
    ReplyingMessageListener<String, String> shout = String::toUpperCase;
    listen(simpleContainer(), queue, new MessageListenerAdapter(shout));
    context.refresh();
    template.setUseTemporaryReplyQueues(usesTemporaryQueues);
    for (String word : List.of("a", "b", "c")) {
      Checks.expect(template.convertSendAndReceive(queue.getName(), (Object) word), word.toUpperCase());
    }
    template.stop();
  }

  private void directContainer() throws Exception {
    Queue queue = bean(durable().quorum().build());
    DirectMessageListenerContainer container = new DirectMessageListenerContainer(factory);
    container.setConsumersPerQueue(3);
    container.setPrefetchCount(5);
    listen(container, queue, this::record);
    context.refresh();
    List<String> bodies = IntStream.range(100, 300).mapToObj(String::valueOf).toList();
    for (String body : bodies) template.convertAndSend(queue.getName(), body);
    Checks.eventually(() -> received.stream().sorted().toList(), bodies);
  }

  private void transacted() {
    Queue input = bean(durable().build());
    Queue output = bean(durable().build());
    SimpleMessageListenerContainer container = simpleContainer();
    container.setChannelTransacted(true);
    template.setChannelTransacted(true);
    listen(container, input, message -> {
      record(message);
      template.convertAndSend(output.getName(), "attempt " + received.size());
      if (received.size() == 1) throw new IllegalStateException("the first attempt fails");
    });
    context.refresh();
    template.convertAndSend(input.getName(), "order");
    Checks.expect(template.receiveAndConvert(output.getName(), TIMEOUT_MS), "attempt 2");
  }

  private void deadLetters() {
    Queue dead = bean(durable().build());
    Queue queue = bean(durable().deadLetterExchange("").deadLetterRoutingKey(dead.getName()).build());
    listen(simpleContainer(), queue, message -> {
      throw new AmqpRejectAndDontRequeueException("not for us");
    });
    context.refresh();
    template.convertAndSend(queue.getName(), "poison");
    Map<String, ?> death = template.receive(dead.getName(), TIMEOUT_MS).getMessageProperties().getXDeathHeader().get(0);
    Checks.expect(List.of(death.get("reason"), death.get("queue"), death.get("count")), List.of("rejected", queue.getName(), 1L));
  }

  private void recovery() throws Exception {
    Queue queue = bean(new AnonymousQueue());
    SimpleMessageListenerContainer container = simpleContainer();
    container.setRecoveryInterval(200);
    container.setFailedDeclarationRetryInterval(200);
    listen(container, queue, this::record);
    context.refresh();
    sockets.get(0).close();
    Checks.eventually(() -> sockets.size() > 1, true);
    Checks.eventually(() -> {
      template.convertAndSend(queue.getName(), "back");
      return received.contains("back");
    }, true);
  }

  private SimpleMessageListenerContainer simpleContainer() {
    SimpleMessageListenerContainer container = new SimpleMessageListenerContainer(factory);
    container.setReceiveTimeout(100);
    return container;
  }

  private void listen(AbstractMessageListenerContainer container, Queue queue, MessageListener listener) {
    container.setQueues(queue);
    container.setMessageListener(listener);
    bean(container);
  }

  private void record(Message message) {
    received.add(new String(message.getBody()));
  }

  @SuppressWarnings("unchecked")
  private <T> T bean(T bean) {
    context.registerBean(Checks.unique("bean"), (Class<T>) bean.getClass(), () -> bean);
    return bean;
  }

  private static QueueBuilder durable() {
    return QueueBuilder.durable(Checks.unique("spring"));
  }
}
