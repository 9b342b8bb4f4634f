# Copy to .github/workflows/ in a clone of Headrace. It reports how another broker, here RabbitMQ, does on the compat tests.
name: Compatibility
on: workflow_dispatch
permissions:
  contents: read

jobs:
  compat:
    runs-on: ubuntu-latest
    services:
      broker:
        image: rabbitmq:4.2-management
        ports: ["5672:5672", "15672:15672"]
        options: --health-cmd "rabbitmq-diagnostics -q check_port_connectivity" --health-interval 5s --health-retries 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: docker exec ${{ job.services.broker.id }} rabbitmq-plugins enable rabbitmq_consistent_hash_exchange
      - run: npm run compat -- --amqp amqp://127.0.0.1:5672 --management http://127.0.0.1:15672
      - if: ${{ !cancelled() }}
        run: cat compat-report/compat.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: compat-report
          path: compat-report
