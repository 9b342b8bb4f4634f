"""The application that both the worker and the checks load."""

import os

from celery import Celery
from celery.exceptions import Reject
from kombu import Exchange, Queue

NAME = os.environ["CHECKS_NAME"]
DEAD = f"{NAME}-dead"

arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": DEAD}
if os.environ["CHECKS_QUEUE_TYPE"] == "quorum":
    arguments["x-queue-type"] = "quorum"

app = Celery(NAME, broker=os.environ["CHECKS_URL"], backend="rpc://")
app.conf.update(
    task_queues=[Queue(NAME, Exchange(NAME, "topic"), NAME, queue_arguments=arguments)],
    task_default_queue=NAME,
    control_exchange=NAME,
    event_exchange=f"{NAME}-events",
    worker_prefetch_multiplier=1,
    worker_send_task_events=True,
    broker_transport_options={"confirm_publish": True},
)


@app.task(name="add")
def add(x, y):
    return x + y


@app.task(name="flaky", bind=True)
def flaky(self, countdown):
    if self.request.retries < 2:
        raise self.retry(countdown=countdown)
    return self.request.retries


@app.task(name="refuse", acks_late=True)
def refuse():
    raise Reject("not for us", requeue=False)
