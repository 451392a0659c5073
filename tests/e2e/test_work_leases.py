"""A worker's leases: renewal, long waits, stopping, and a queue that stops answering."""

import json
import signal
import time

import pytest
from harness.http_stub import SILENCE, Reply
from harness.program import wait_until
from harness.scripted_sqs import error
from harness.working import (
    entries_of,
    fetch,
    handler,
    numbered,
    send,
)

VISIBILITY = "ChangeMessageVisibilityBatch"
LISTEN = ("--listen", "127.0.0.1:0")
HOUR = 3600


def test_jobs_that_outlast_their_lease_start_once(weir, queue, journal):
    bodies = numbered("m", 6)
    send(weir, queue, bodies)
    command = ("work", queue, "-c", 2, "--lease", "3s", "--drain", *handler("sleep 5"))
    workers = [weir.start(*command), weir.start(*command)]
    assert [worker.wait(90) for worker in workers] == [0, 0]
    assert sorted(journal.tags("start")) == bodies
    assert weir.depth(queue) == (0, 0, 0)


def test_messages_that_wait_for_a_slot_are_renewed_too(weir, stub, journal):
    source = stub.create("q", VisibilityTimeout=3)
    stub.create("idle")
    send(weir, "sqs:q", ["a", "b"])
    messages = list(source.messages)
    # With two queues a worker keeps a message of each at hand.
    worker = weir.start("work", "sqs:q", "sqs:idle", "-c", 1, *handler("gate go"))
    wait_until(lambda: all(0 < m.received_at < m.visible_at - 7 for m in messages), 40)
    assert journal.tags("start") == ["a"]
    (weir.folder / "go").touch()
    wait_until(lambda: not source.messages)
    assert [message.receives for message in messages] == [1, 1]
    assert "warn" not in worker.log.lower()


def test_a_late_renewal_neither_shortens_a_backoff_nor_complains_after_a_delete(
    weir, stub, journal
):
    source = stub.create("q", VisibilityTimeout=3)
    send(weir, "sqs:q", numbered("m", 200))
    renewals = []

    def delay_renewals(request):
        if request.action == VISIBILITY and request.json["Entries"][0]["VisibilityTimeout"] <= 3:
            renewals.append(request)
            time.sleep(0.3)

    stub.script = delay_renewals
    script = "sleep 1.$((RANDOM % 6)); [[ $body = *[02468] ]]"
    worker = weir.start("work", "sqs:q", "-c", 40, "--backoff", "300s", *handler(script))
    journal.wait_for("start", 200, timeout=90)
    worker.terminate()
    assert worker.wait(60) == 0

    assert renewals
    assert journal.attempts() == [1] * 200
    started = {entry.tag: entry.time for entry in journal.entries("start")}
    assert sorted(source.bodies) == numbered("m", 200)[1::2]
    for message in source.messages:
        assert message.visible_at >= started[message.entry["MessageBody"]] + 300
    assert [line for line in worker.log.splitlines() if "cannot" in line] == []


def test_a_backoff_beyond_twelve_hours_is_reached_in_legal_steps(weir, stub, journal):
    source = stub.create("q")
    send(weir, "sqs:q", ["a"])
    original = source.messages[0]
    worker = weir.start("work", "sqs:q", "--backoff", "24h", *handler("sleep 1; exit 1"))
    wait_until(lambda: len(source.messages) == 1 and source.messages[0] is not original)

    [copy] = source.messages
    state = json.loads(copy.entry["MessageAttributes"]["weir-state"]["StringValue"])
    assert copy.entry["DelaySeconds"] == 900
    assert state["attempts"] == 1
    assert state["due"] / 1000 >= journal.entries("start")[0].time + 24 * HOUR
    copy.visible_at = 0
    wait_until(lambda: len(source.messages) == 1 and source.messages[0] is not copy)
    assert journal.attempts() == [1]
    assert worker.poll() is None


def test_a_long_backoff_is_clamped_with_a_warning_if_no_copy_may_be_sent(weir, stub, journal):
    source = stub.create("q")
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: request.action == "SendMessageBatch" and error("AccessDenied")
    worker = weir.start("work", "sqs:q", "--backoff", "24h", *handler("sleep 1; exit 1"))
    wait_until(lambda: source.messages[0].visible_at > time.time() + 11 * HOUR)
    assert "can hide it no longer" in worker.log
    assert max(entry["VisibilityTimeout"] for entry in entries_of(stub, VISIBILITY)) < 12 * HOUR
    assert journal.attempts() == [1]
    assert worker.poll() is None


def test_sigterm_during_a_long_poll_finishes_the_job_and_releases_a_late_one(weir, stub, journal):
    source = stub.create("q", VisibilityTimeout=300)
    send(weir, "sqs:q", ["running"])
    worker = weir.start("work", "sqs:q", *handler("gate go"))
    journal.wait_for("start")
    wait_until(lambda: len(stub.calls("ReceiveMessage")) == 2)
    worker.terminate()
    worker.wait_for_log("stopping")
    send(weir, "sqs:q", ["late"])
    late = source.messages[-1]
    worker.terminate()
    wait_until(lambda: late.receives == 1 and entries_of(stub, VISIBILITY))
    (weir.folder / "go").touch()

    assert worker.wait(20) == 0
    assert journal.tags("start") == journal.tags("done") == ["running"]
    assert source.bodies == ["late"]
    assert late.visible_at <= time.time()
    assert len(stub.calls("ReceiveMessage")) == 2


def test_a_message_given_to_an_abandoned_long_poll_is_soon_visible(weir, stub):
    source = stub.create("q", VisibilityTimeout=300)
    worker = weir.start("work", "sqs:q", "--", "true")
    wait_until(lambda: stub.calls("ReceiveMessage"))
    worker.terminate()
    assert worker.wait(15) == 0
    send(weir, "sqs:q", ["late"])
    wait_until(lambda: source.messages[0].receives)
    assert source.messages[0].visible_at <= time.time() + 10


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_running_jobs_and_releases_the_rest(weir, queue, journal, stop):
    send(weir, queue, numbered("m", 6))
    flags = ("-c", 2, "--lease", "300s")
    worker = weir.start("work", queue, "local:idle", *flags, *handler("gate go"))
    journal.wait_for("start", 2)
    worker.send_signal(stop)
    worker.wait_for_log("stopping")
    (weir.folder / "go").touch()
    assert worker.wait(20) == 0
    assert len(journal.tags("start")) == len(journal.tags("done")) == 2
    assert weir.depth(queue) == (4, 0, 0)


@pytest.mark.parametrize("script", ["gate no", "trap '' TERM; gate no"], ids=["obedient", "deaf"])
def test_a_job_that_outlasts_the_grace_period_is_stopped_and_released(weir, queue, journal, script):
    send(weir, queue, ["a"])
    flags = ("-c", 1, "--grace", "1s", "--lease", "300s")
    worker = weir.start("work", queue, *flags, *handler(script))
    journal.wait_for("start")
    began = time.monotonic()
    worker.terminate()
    worker.wait(20)
    assert time.monotonic() - began >= 1
    assert "did not finish in time" in worker.log
    assert weir.depth(queue) == (1, 0, 0)


def test_a_job_stopped_by_many_deploys_is_not_parked(weir, queue, journal):
    send(weir, queue, ["a"])
    flags = ("-c", 1, "--grace", "0s", "--max-attempts", 2, "--wait", "1s")
    for count in range(1, 5):
        worker = weir.start("work", queue, *flags, *handler("gate no"))
        journal.wait_for("start", count)
        worker.terminate()
        worker.wait(20)
    weir.run("work", queue, *flags, "--drain", *handler())
    assert journal.tags("done") == ["a"]


def test_a_second_sigint_cuts_the_grace_period(weir, journal):
    send(weir, "local:q", ["a"])
    worker = weir.start("work", "local:q", "--grace", "10m", *handler("gate no"))
    journal.wait_for("start")
    worker.send_signal(signal.SIGINT)
    worker.wait_for_log("stopping")
    worker.send_signal(signal.SIGINT)
    worker.wait(20)
    assert weir.depth("local:q") == (1, 0, 0)


def test_an_interrupted_drain_does_not_claim_success(weir, journal):
    send(weir, "local:q", ["a", "b", "c"])
    worker = weir.start("work", "local:q", "-c", 1, "--drain", "--grace", "0s", *handler("gate no"))
    journal.wait_for("start")
    worker.terminate()
    assert worker.wait(20) == 1


def test_leases_are_renewed_during_the_grace_period(weir, stub, journal):
    source = stub.create("q", VisibilityTimeout=2)
    send(weir, "sqs:q", ["a"])
    worker = weir.start("work", "sqs:q", *handler("gate go"))
    journal.wait_for("start")
    worker.terminate()
    beyond = time.time() + 4
    wait_until(lambda: source.messages[0].visible_at > beyond)
    (weir.folder / "go").touch()
    assert worker.wait(20) == 0
    assert source.bodies == []


def test_stopping_ends_even_if_the_queue_has_gone_silent(weir, stub, journal):
    stub.create("q")
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: request.action == "DeleteMessageBatch" and SILENCE
    worker = weir.start("work", "sqs:q", "--grace", "0s", *handler())
    wait_until(lambda: stub.calls("DeleteMessageBatch"))
    worker.terminate()
    assert worker.wait(30) == 1
    assert "come back" in worker.log


def test_polling_resumes_after_a_receive_that_never_returns(weir, stub, journal):
    stub.create("q")
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: stub.calls("ReceiveMessage") == [request] and SILENCE
    worker = weir.start("work", "sqs:q", "--wait", "1s", *LISTEN, *handler())
    journal.wait_for("done", timeout=25)
    assert fetch(worker, "/healthz") == (200, "ok\n")


def test_the_health_check_fails_while_every_poll_stalls(weir, stub):
    stub.create("q")
    stub.script = lambda request: request.action == "ReceiveMessage" and SILENCE
    worker = weir.start("work", "sqs:q", "--wait", "1s", *LISTEN, "--", "true")
    assert fetch(worker, "/healthz")[0] == 200
    wait_until(lambda: fetch(worker, "/healthz")[0] == 503, 60)
    assert "sqs:q" in fetch(worker, "/healthz")[1]
    assert "cannot receive" in worker.log
    stub.script = lambda request: None
    wait_until(lambda: fetch(worker, "/healthz")[0] == 200, 60)


def test_a_worker_outlasts_its_queue_being_deleted_and_made_again(weir, stub, journal):
    stub.create("q")
    worker = weir.start("work", "sqs:q", "--wait", "1s", *handler())
    wait_until(lambda: stub.calls("ReceiveMessage"))
    del stub.queues["q"]
    worker.wait_for_log("cannot receive")
    stub.create("q")
    send(weir, "sqs:q", ["a"])
    journal.wait_for("done")


def test_a_delete_that_fails_for_a_while_is_repeated_without_the_job(weir, stub, journal):
    source = stub.create("q")
    send(weir, "sqs:q", ["a"])
    fault = {"Code": "InternalError", "SenderFault": False}

    def refuse_twice(request):
        if request.action != "DeleteMessageBatch":
            return None
        failed = [{"Id": entry["Id"], **fault} for entry in request.json["Entries"]]
        replies = {1: error("InternalError", 500), 2: Reply({"Successful": [], "Failed": failed})}
        return replies.get(len(stub.calls(request.action)))

    stub.script = refuse_twice
    weir.run("work", "sqs:q", "--drain", *handler())
    assert journal.attempts() == [1]
    assert source.bodies == []


def test_a_finished_job_stays_hidden_while_its_delete_is_repeated(weir, stub, journal):
    source = stub.create("q", VisibilityTimeout=3)
    send(weir, "sqs:q", ["a"])

    def refuse_for_two_leases(request):
        deletes = stub.calls("DeleteMessageBatch")
        return request in deletes and request.time < deletes[0].time + 6 and error("Busy", 503)

    stub.script = refuse_for_two_leases
    weir.run("work", "sqs:q", "--drain", *handler())
    assert journal.attempts() == [1]
    assert source.bodies == []


def test_a_drain_that_may_not_delete_fails_and_says_what_to_grant(weir, stub, journal):
    source = stub.create("q")
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: request.action == "DeleteMessageBatch" and error("AccessDenied")
    result = weir.run("work", "sqs:q", "--drain", *handler(), status=1)
    assert "sqs:DeleteMessage" in result.stderr
    assert journal.attempts() == [1]
    assert source.bodies == ["a"]


def test_a_worker_that_may_not_delete_is_unhealthy_and_repeats_nothing(weir, stub, journal):
    source = stub.create("q", VisibilityTimeout=3)
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: request.action == "DeleteMessageBatch" and error("AccessDenied")
    worker = weir.start("work", "sqs:q", "--max-attempts", 2, "--wait", "1s", *LISTEN, *handler())
    [done] = journal.wait_for("done")
    wait_until(lambda: source.messages[0].visible_at > done.time + 9, 40)
    status, text = fetch(worker, "/healthz")
    assert status == 503
    assert "sqs:DeleteMessage" in text
    assert source.bodies == ["a"]

    stub.script = lambda request: None
    wait_until(lambda: not source.messages and fetch(worker, "/healthz")[0] == 200)
    assert journal.attempts() == [1]


def test_a_refused_renewal_is_reported_with_what_to_grant(weir, stub):
    stub.create("q", VisibilityTimeout=2)
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: request.action == VISIBILITY and error("AccessDenied")
    worker = weir.start("work", "sqs:q", "-c", 1, *handler("gate no"))
    worker.wait_for_log("sqs:ChangeMessageVisibility")
    assert "may run twice" in worker.log
