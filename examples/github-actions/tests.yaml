# Copy to .github/workflows/ in a project that has Headrace among its dev dependencies. No service container is needed.
name: Tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  node:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      # These start their own brokers, through headrace/testing.
      - run: npm test

  python:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: npm ci && pip install -r requirements.txt
      # These find the broker in KAFKA_BROKERS, AMQP_URL and PULSAR_URL, and control it at HEADRACE_URL.
      - run: npx --no headrace exec -- pytest
