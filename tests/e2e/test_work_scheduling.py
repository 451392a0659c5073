"""Which job a worker starts next and how soon, and what it reports about that."""

import re
import time

import pytest
from harness.program import wait_until
from harness.working import fetch, handler, metric, numbered, send

LISTEN = ("--listen", "127.0.0.1:0")


@pytest.fixture(params=["local", "sqs"])
def queues(request, stub):
    """Two empty queues."""
    stub.create("high")
    stub.create("low")
    return f"{request.param}:high", f"{request.param}:low"


def receives(stub, name):
    return [call for call in stub.calls("ReceiveMessage") if call.json["QueueUrl"].endswith(name)]


def count_of(prefix, tags):
    return sum(tag.startswith(prefix) for tag in tags)


@pytest.mark.parametrize("flags", [(), ("--strict",)], ids=["weighted", "strict"])
def test_an_idle_queue_and_a_slow_job_stall_nothing(weir, queues, journal, flags):
    high, low = queues
    send(weir, low, ["slow", *numbered("m", 200)])
    weir.start("work", f"{high},10", low, *flags, *handler('[ "$body" != slow ] || gate no'))
    # Less than one long poll of the idle queue.
    journal.wait_for("done", 200, timeout=18)
    assert "slow" in journal.tags("start")


def test_an_idle_worker_keeps_one_long_poll_open_for_each_queue(weir, stub, journal):
    stub.create("high")
    stub.create("low")
    send(weir, "sqs:low", numbered("m", 100))
    weir.start("work", "sqs:high", "sqs:low", *handler())
    journal.wait_for("done", 100)
    wait_until(lambda: time.time() - stub.requests[-1].time > 5, 18, "requests to cease")
    assert len(receives(stub, "high")) == 1
    assert receives(stub, "high")[-1].json["WaitTimeSeconds"] == 20
    assert receives(stub, "low")[-1].json["WaitTimeSeconds"] == 20


def test_an_idle_worker_makes_one_request_for_each_wait(weir, stub):
    stub.create("q")
    weir.start("work", "sqs:q", "--wait", "2s", "--", "true")
    wait_until(lambda: len(receives(stub, "q")) >= 3)
    first, _, third = receives(stub, "q")[:3]
    assert third.time - first.time >= 4
    assert {call.action for call in stub.requests if call.time > first.time} == {"ReceiveMessage"}


def test_a_wait_of_zero_does_not_flood_the_queue(weir, stub):
    stub.create("q")
    weir.start("work", "sqs:q", "--wait", "0s", "--", "true")
    wait_until(lambda: len(receives(stub, "q")) >= 11)
    assert receives(stub, "q")[10].time - receives(stub, "q")[0].time >= 0.5


def test_concurrency_is_reached_and_never_exceeded(weir, queues, journal):
    for queue in queues:
        send(weir, queue, numbered("m", 15))
    worker = weir.start("work", *queues, "-c", 3, "--drain", *handler("gate go; sleep 0.02"))
    journal.wait_for("start", 3)
    (weir.folder / "go").touch()
    assert worker.wait(60) == 0
    running = 0
    for entry in journal.entries():
        running += 1 if entry.event == "start" else -1
        assert running <= 3
    assert len(journal.tags("done")) == 30


def test_weights_share_the_starts(weir, queues, journal):
    high, low = queues
    send(weir, high, numbered("h", 100))
    send(weir, low, numbered("l", 100))
    weir.start("work", f"{high},3", low, "-c", 1, *handler())
    journal.wait_for("start", 80)
    assert 15 <= count_of("l", journal.tags("start")[:80]) <= 28


def test_strict_priority_empties_the_first_queue_first(weir, queues, journal):
    high, low = queues
    send(weir, low, numbered("l", 20))
    send(weir, high, numbered("h", 60))
    weir.run("work", high, f"{low},100", "--strict", "-c", 1, "--drain", *handler())
    # A receive that is slow to answer may let the other queue in.
    assert count_of("h", journal.tags("start")[:60]) >= 55
    assert len(journal.tags("done")) == 80


def test_with_strict_priority_a_new_urgent_job_overtakes_the_backlog(weir, queues, journal):
    high, low = queues
    send(weir, low, numbered("l", 50))
    weir.start("work", high, low, "--strict", "-c", 1, *handler("gate go"))
    journal.wait_for("start")
    send(weir, high, ["urgent"])
    wait_until(lambda: weir.depth(high) == (0, 1, 0))
    (weir.folder / "go").touch()
    assert journal.wait_for("start", 2)[1].tag == "urgent"


def test_a_queue_of_weight_zero_is_not_worked(weir, journal):
    send(weir, "local:a", ["a"])
    send(weir, "local:b", ["b"])
    weir.run("work", "local:a,0", "local:b", "--drain", *handler())
    assert journal.tags("done") == ["b"]


def test_the_rate_spaces_starts(weir, queues, journal):
    send(weir, queues[0], numbered("m", 21))
    began = time.time()
    weir.run("work", queues[0], "--rate", "10/s", "--drain", *handler())
    assert len(journal.entries("start")) == 21
    for index, entry in enumerate(journal.entries("start")):
        assert entry.time - began >= index / 10 - 0.01


def test_a_slow_rate_on_one_queue_neither_hoards_it_nor_slows_another(weir, queues, journal):
    high, low = queues
    send(weir, high, numbered("h", 30))
    send(weir, low, numbered("l", 30))
    weir.start("work", f"{high},rate=1/h", low, "--strict", *handler())
    journal.wait_for("done", 31)
    assert count_of("h", journal.tags("start")) == 1
    assert weir.depth(high)[0] >= 25


def test_a_queue_carries_its_own_settings(weir, stub):
    stub.create("high")
    stub.create("low")
    own = "sqs:high,wait=0s,lease=7s,sleep=1s"
    weir.start("work", own, "sqs:low", "--wait", "1s", "--lease", "9s", "--", "true")
    wait_until(lambda: len(receives(stub, "high")) >= 2 and receives(stub, "low"))
    first, second = receives(stub, "high")[:2]
    assert (first.json.get("WaitTimeSeconds"), first.json["VisibilityTimeout"]) == (0, 7)
    assert second.time - first.time >= 1
    other = receives(stub, "low")[0].json
    assert (other["WaitTimeSeconds"], other["VisibilityTimeout"]) == (1, 9)


def test_weir_toml_names_the_queues_and_their_settings(weir, stub, journal):
    stub.create("mail")
    (weir.folder / "weir.toml").write_text("""
        [work]
        max-attempts = 2
        backoff = "10ms"
        concurrency = 1
        strict = true

        [queues.reports]
        url = "local:reports"
        dead-letter = "local:failed"

        [queues.mail]
        timeout = "7s"

        [queues.outbox]
        url = "local:outbox"
        weight = 0
        """)
    for queue in ("mail", "reports", "outbox"):
        send(weir, queue, [queue])
    weir.run("work", "--drain", *handler('[ "$body" = mail ]'), status=1)
    assert journal.tags("start")[0] == "reports"
    assert (journal.attempts("reports"), journal.tags("done")) == ([1, 2], ["mail"])
    assert weir.depth("local:failed") == weir.depth("local:outbox") == (1, 0, 0)
    assert receives(stub, "mail")[0].json["VisibilityTimeout"] == 7


@pytest.mark.parametrize(
    ("env", "flags", "attempts"),
    [
        ({}, (), 2),
        ({"WEIR_MAX_ATTEMPTS": 3}, (), 3),
        ({"WEIR_MAX_ATTEMPTS": 3}, ("--max-attempts", 4), 4),
    ],
    ids=["file", "variable", "flag"],
)
def test_flags_win_over_variables_and_those_over_the_file(weir, journal, env, flags, attempts):
    (weir.folder / "weir.toml").write_text('[work]\nmax-attempts = 2\nbackoff = "10ms"\n')
    send(weir, "local:q", ["a"])
    weir.run("work", "local:q", "--drain", *flags, *handler("exit 1"), env=env, status=1)
    assert len(journal.attempts()) == attempts


def test_a_flag_wins_over_a_queues_setting_in_the_file(weir, stub):
    stub.create("mail")
    (weir.folder / "weir.toml").write_text('[queues.mail]\nlease = "7s"\n')
    weir.run("work", "mail", "--lease", "9s", "--drain", "--", "true")
    assert receives(stub, "mail")[0].json["VisibilityTimeout"] == 9


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["local:q,wieght=2"], "weight"),
        (["local:q,rate=fast"], "fast"),
        (["local:q", "local:q"], "twice"),
        (["local:q", "-c", "0"], "concurrency"),
        (["local:q", "--max-attempts", "0"], "max-attempts"),
        (["local:q", "--backoff", "5"], "backoff"),
        (["orders"], "sqs:orders"),
        ([], "no queue"),
    ],
)
def test_wrong_settings_are_refused(weir, arguments, complaint):
    assert complaint in weir.run("work", *arguments, "--drain", "--", "true", status=2).stderr


def test_a_second_worker_gets_its_share(weir, queues, journal):
    queue = queues[0]
    send(weir, queue, numbered("m", 8))
    command = ("work", queue, "-c", 4, "--lease", "300s", *handler("gate go"))
    first = weir.start(*command)
    journal.wait_for("start", 4)
    second = weir.start(*command)
    workers = [entry.worker for entry in journal.wait_for("start", 8)]
    assert workers == [first.pid] * 4 + [second.pid] * 4


def test_a_worker_whose_jobs_turn_slow_gives_back_what_it_fetched(weir, queues, journal):
    queue = queues[0]
    send(weir, queue, numbered("fast", 150) + numbered("slow", 100))
    script = "[[ $body = fast* ]] || gate no"
    weir.start("work", queue, "-c", 2, "--lease", "300s", *handler(script))
    wait_until(lambda: count_of("slow", journal.tags("start")) == 2, 40)
    wait_until(lambda: weir.depth(queue)[1] <= 12, 30, "the surplus to go back")


def test_metrics_count_outcomes_durations_and_waits_by_queue(weir, queues):
    high, low = queues
    send(weir, high, ["good", "flaky", "bad"])
    send(weir, low, ["slow"])
    script = (
        "case $body in bad) exit 65;; flaky) [ $WEIR_ATTEMPT = 2 ];; slow) sleep 1; gate go;; esac"
    )
    worker = weir.start("work", high, low, "--backoff", "10ms", *LISTEN, *handler(script))

    def outcomes(queue):
        names = ("done", "retried", "parked")
        return [metric(worker, "weir_jobs_total", queue=queue, outcome=name) for name in names]

    wait_until(lambda: outcomes(high) == [2, 1, 1])
    assert metric(worker, "weir_jobs_running", queue=low) == 1
    (weir.folder / "go").touch()
    wait_until(lambda: outcomes(low) == [1, 0, 0])
    assert metric(worker, "weir_jobs_running") == 0
    assert metric(worker, "weir_job_duration_seconds_count", queue=high) == 4
    assert metric(worker, "weir_job_duration_seconds_sum", queue=low) >= 1
    assert metric(worker, "weir_job_wait_seconds_count", queue=high) == 3
    families = re.findall(r"^# TYPE (\S+)", fetch(worker, "/metrics")[1], re.MULTILINE)
    assert len(families) == len(set(families))


def test_metrics_count_the_requests_that_sqs_bills(weir, stub):
    source = stub.create("q")
    send(weir, "sqs:q", numbered("m", 30))
    before = len(stub.requests)
    worker = weir.start("work", "sqs:q", *LISTEN, "--", "true")
    wait_until(lambda: not source.messages)

    def unaccounted():
        return len(stub.requests) - before - metric(worker, "weir_billed_requests_total")

    # The receive that is still open may be counted when it ends.
    wait_until(lambda: unaccounted() in (0, 1))


def test_other_pages_are_not_found(weir):
    worker = weir.start("work", "local:q", *LISTEN, "--", "true")
    assert fetch(worker, "/healthz") == (200, "ok\n")
    assert fetch(worker, "/other")[0] == 404
