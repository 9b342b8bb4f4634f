"""A Celery worker, in a process of its own, and the calls that applications and monitors make."""

import os
import subprocess
import sys
from importlib import import_module

import celery
from checklist import Checklist, expect_failure
from harness import TIMEOUT_S, eventually, expect, run_all, unique

CONCURRENCY = 2
AN_HOUR_S = 3600

checks = Checklist()
check = checks.check


def inspect(tasks):
    return tasks.app.control.inspect([f"celery@{tasks.NAME}"], timeout=TIMEOUT_S)


@check("RPC")
def results_and_failures_come_back(tasks):
    results = [tasks.add.delay(number, 1) for number in range(20)]
    expect([result.get(TIMEOUT_S) for result in results], list(range(1, 21)))
    expect_failure(TypeError, lambda: tasks.add.delay(1, "one").get(TIMEOUT_S))


@check("RPC")
def a_chain_passes_its_result_on(tasks):
    expect((tasks.add.s(1, 2) | tasks.add.s(4)).delay().get(TIMEOUT_S), 7)


@check("consume")
def a_task_is_retried_after_a_countdown(tasks):
    expect(tasks.flaky.delay(1).get(TIMEOUT_S), 2)


@check("queues")
def a_rejected_task_is_dead_lettered(tasks):
    with tasks.app.connection() as connection:
        channel = connection.default_channel
        channel.queue_declare(tasks.DEAD, exclusive=True)
        task_id, letters = tasks.refuse.delay().id, []
        eventually(lambda: letters.append(channel.basic_get(tasks.DEAD)) or letters[-1], "the dead letter")
        expect((letters[-1].headers["id"], letters[-1].headers["x-first-death-reason"]), (task_id, "rejected"))


@check("admin")
def inspect_reaches_the_worker(tasks):
    expect(list(inspect(tasks).ping().values()), [{"ok": "pong"}])
    [queues] = inspect(tasks).active_queues().values()
    expect([queue["name"] for queue in queues], [tasks.NAME])


@check("admin")
def a_monitor_receives_task_events(tasks):
    results = []

    def on_success(event):
        receiver.should_stop = event["result"] == "42"

    with tasks.app.connection() as connection:
        receiver = tasks.app.events.Receiver(connection, handlers={"task-succeeded": on_success})
        receiver.on_consume_ready = lambda *_, **__: results.append(tasks.add.delay(40, 2))
        receiver.capture(timeout=TIMEOUT_S, wakeup=False)
    expect((receiver.should_stop, results[0].get(TIMEOUT_S)), (True, 42))


def held_tasks_leave_room_for_others(tasks):
    """The worker raises the channel's prefetch for each task that it holds, which works only if that applies live."""
    held = 3 * CONCURRENCY
    for _ in range(held):
        tasks.add.apply_async((0, 0), countdown=AN_HOUR_S)
    expect(tasks.add.delay(2, 3).get(TIMEOUT_S), 5)
    expect([len(scheduled) for scheduled in inspect(tasks).scheduled().values()], [held])


def main(url, queue_type="classic"):
    name = unique("celery")
    os.environ.update(CHECKS_NAME=name, CHECKS_URL=url, CHECKS_QUEUE_TYPE=queue_type)
    tasks = import_module("celery_app")
    if celery.VERSION < (5, 7):
        # 5.7 asks a server of version 4 for no global prefetch, and so stalls in this check on RabbitMQ itself.
        check("consume")(held_tasks_leave_room_for_others)
    command = [sys.executable, "-B", "-m", "celery", "--app=celery_app", "worker", f"--hostname={name}"]
    worker = subprocess.Popen([*command, f"--concurrency={CONCURRENCY}"], cwd=sys.path[0], stdout=sys.stderr)
    try:
        eventually(lambda: tasks.app.control.ping([f"celery@{name}"], timeout=0.5), "the worker")
        # The result backend is not made for threads.
        run_all(celery.__version__, checks.run_by(lambda function: function(tasks)), at_once=1)
    finally:
        worker.terminate()
        worker.wait(TIMEOUT_S)
    with tasks.app.connection() as connection:
        connection.default_channel.queue_delete(name)
