"""The job library, through the program in apps/job_app.cpp."""

import base64
import json
import time
from datetime import datetime

import pytest
from harness.program import BUILD, wait_until
from harness.scripted_sqs import error
from harness.working import (
    create,
    dead_letter,
    entries_of,
    metric,
    numbered,
    parked,
    reason,
    redrive,
    send,
)

APP = BUILD / "tests" / "job-app"
QUICK = ("--drain", "--backoff", "10ms")
EMPTY = (0, 0, 0)


class App:
    def __init__(self, weir):
        self.weir = weir

    def run(self, *arguments, **options):
        return self.weir.run(*arguments, program=APP, **options)

    def start(self, *arguments):
        return self.weir.start(*arguments, program=APP)

    def enqueue(self, queue, *orders):
        """An order is a tag or a dictionary. Gives the jobs' ids."""
        texts = (json.dumps({"tag": o} if isinstance(o, str) else o) for o in orders)
        return self.run("enqueue", queue, *texts).stdout.decode().split()

    def supervise(self, *arguments):
        """Restarts a draining worker for as long as it is killed."""
        for _ in range(30):
            if (result := self.run(*arguments, "--drain", status=None)).returncode >= 0:
                return result
        pytest.fail("the worker is killed again and again")


@pytest.fixture
def app(weir):
    return App(weir)


def parked_tags(weir, queue):
    records = weir.records(dead_letter(queue), "--delete")
    return [json.loads(record["body"])["args"][0] for record in records]


def test_a_job_runs_with_its_arguments_and_the_id_that_the_caller_got(weir, app, queue, journal):
    job_id = app.run("greet", queue).stdout.decode().strip()
    assert f"Greet {job_id}: hello Bob" in app.run(queue, "--drain").stderr
    assert journal.tags("done") == [f"Bob 5 {job_id}"]
    assert weir.depth(queue) == EMPTY


def test_the_program_has_the_help_and_exit_statuses_of_weir_work(app):
    text = app.run("--help").stdout.decode()
    for expected in ("Task", "Greet", "Example", "--concurrency", "--drain", "--listen"):
        assert expected in text
    assert "--concurrency" in app.run("local:q", "--concurency", 2, status=2).stderr
    assert "no queue" in app.run(status=2).stderr


def test_the_first_queue_in_weir_toml_is_the_default(weir, app, journal):
    assert "no default" in app.run("greet", "", status=1).stderr
    (weir.folder / "weir.toml").write_text('[queues.z]\nurl="local:z"\n[queues.a]\nurl="local:a"\n')
    app.run("greet", "")
    assert json.loads(weir.records("local:z")[0]["body"])["queue"] == "z"
    app.run("--drain")
    assert [entry.attempt for entry in journal.entries("done")] == [1]


@pytest.mark.parametrize("writer", ["library", "command"])
def test_a_job_is_written_as_sodas_json(weir, app, moto, name, writer):
    url = moto.create_queue(QueueName=name)["QueueUrl"]
    if writer == "library":
        result = app.run("greet", f"sqs:{name}")
    else:
        result = weir.run("enqueue", f"sqs:{name}", "Greet", '"Bob"', 5)
    job_id = result.stdout.decode().strip()
    [message] = moto.receive_message(QueueUrl=url, MessageAttributeNames=["All"])["Messages"]
    assert json.loads(message["Body"]) == {
        "retry": True,
        "delay": 0,
        "queue": name,
        "klass": "Greet",
        "args": ["Bob", 5],
        "id": job_id,
    }
    assert len(base64.b64decode(job_id, validate=True)) == 10
    assert "MessageAttributes" not in message


def test_sodas_and_sidekiqs_json_are_read(app, moto, name, journal):
    url = moto.create_queue(QueueName=name)["QueueUrl"]
    for body in (
        '{"retry":true,"delay":120,"klass":"Greet","args":["Bob",5],"id":"q83vEjRWeJCrzQ=="}',
        '{"class":"Greet","args":["Zo\\u00eb",6],"retry":3,"jid":"0a1b","created_at":1.7e9}',
    ):
        moto.send_message(QueueUrl=url, MessageBody=body)
    bare = moto.send_message(QueueUrl=url, MessageBody='{"klass":"Greet","args":["Al",7]}')
    app.run(f"sqs:{name}", "--drain")
    assert sorted(journal.tags("done")) == [
        f"Al 7 {bare['MessageId']}",
        "Bob 5 q83vEjRWeJCrzQ==",
        "Zoë 6 0a1b",
    ]


def test_a_job_from_weir_enqueue_runs_and_not_before_its_time(weir, app, queue, journal):
    began = time.time()
    job_id = weir.run("enqueue", queue, "Greet", '"Ada"', 3, "--in", "1500ms").stdout.decode()
    app.start(queue)
    [done] = journal.wait_for("done")
    assert done.tag == f"Ada 3 {job_id.strip()}"
    assert done.time - began >= 1.5


def test_weir_enqueue_keeps_its_arguments_as_written_and_refuses_what_is_not_json(weir):
    huge = "123456789012345678901234567890"
    weir.run("enqueue", "local:q", "Greet", huge, "1.10", "-5")
    assert f'"args":[{huge},1.10,-5]' in weir.records("local:q")[0]["body"]
    assert "JSON" in weir.run("enqueue", "local:q", "Greet", "Bob", status=2).stderr
    assert weir.depth("local:q") == (1, 0, 0)


def test_unknown_fields_and_huge_numbers_are_parked_unchanged(weir, app, queue, journal):
    body = '{"z":{"n":123456789012345678901234567890, "f":1.10},"klass":"Task",'
    body += '"args":["a",{"failures":9}]}'
    send(weir, queue, [body])
    app.run(queue, *QUICK, "--max-attempts", 2, status=1)
    assert journal.attempts() == [1, 2]
    assert [record["body"] for record in parked(weir, queue)] == [body]


@pytest.mark.parametrize(
    "arguments", ['["a"]', '["a",1,2]', '["a","1"]', '["a",1.5]', '["a",4294967297]', '["a",1e30]']
)
def test_arguments_that_do_not_fit_never_reach_the_job(weir, app, journal, arguments):
    send(weir, "local:q", [f'{{"klass":"Greet","args":{arguments}}}'])
    app.run("local:q", "--drain", status=1)
    assert not journal.entries()
    [record] = parked(weir, "local:q")
    assert "argument" in reason(record)["error"]
    assert reason(record)["attempts"] == 2


@pytest.mark.parametrize(("retry", "attempts"), [("false", 1), ("2", 3), ("true", 4)])
def test_the_retry_field_limits_the_attempts(weir, app, journal, retry, attempts):
    send(weir, "local:q", [f'{{"klass":"Task","retry":{retry},"args":["a",{{"failures":9}}]}}'])
    app.run("local:q", *QUICK, "--max-attempts", 4, status=1)
    assert len(journal.attempts()) == attempts


def test_a_parked_job_carries_its_error_attempts_times_and_origin(weir, app, queue):
    began = time.time()
    app.enqueue(queue, {"tag": "a", "failures": 9, "attempts": 2, "retry_in_ms": 1000})
    enqueued = time.time()
    app.run(queue, *QUICK, status=1)
    record = reason(parked(weir, queue)[0])
    assert record["error"].startswith("Task: ")
    assert (record["attempts"], record["origin"]) == (2, queue)
    sent, ended = (datetime.fromisoformat(record[k]).timestamp() for k in ("sent_at", "parked_at"))
    assert began - 1 <= sent <= enqueued
    assert enqueued <= ended <= time.time()


def test_a_job_can_ask_to_be_parked(weir, app, queue, journal):
    app.enqueue(queue, {"tag": "a", "park": True})
    app.run(queue, *QUICK, status=1)
    assert journal.attempts() == [1]
    assert reason(parked(weir, queue)[0])["error"] == "Task: no such customer"


def test_what_is_not_a_job_is_parked_and_an_unknown_type_only_after_retries(
    weir, app, queue, journal
):
    junk = ["ping", "[]", "null", '{"klass":"Task","args":["cut']
    unknown = '{"klass":"Newer","args":[]}'
    app.enqueue(queue, "first")
    send(weir, queue, [*junk, unknown])
    app.enqueue(queue, "last")
    app.run(queue, *QUICK, "--max-attempts", 3, status=1)
    assert sorted(journal.tags("done")) == ["first", "last"]
    attempts = {record["body"]: reason(record)["attempts"] for record in parked(weir, queue)}
    assert attempts == {**dict.fromkeys(junk, 1), unknown: 3}


@pytest.mark.parametrize("backend", ["local", "sqs"])
def test_a_delay_longer_than_the_lease_survives_a_restart(app, stub, journal, backend):
    dead = stub.create("dead")
    stub.create("q", VisibilityTimeout=2, RedrivePolicy=redrive("dead", 2))
    queue, due = f"{backend}:q", time.time() + 4.5
    app.enqueue(queue, {"tag": "in", "in_ms": 4500}, {"tag": "at", "at_ms": int(due * 1000) + 1})
    app.enqueue(queue, "now")
    worker = app.start(queue, "--lease", "2s", "--wait", "1s")
    journal.wait_for("done", tag="now")
    worker.terminate()
    assert worker.wait(20) == 0
    app.start(queue, "--lease", "2s", "--wait", "1s")
    journal.wait_for("done", 3)
    for tag in ("in", "at"):
        [start] = journal.entries("start", tag)
        assert start.time >= due
        assert start.attempt == 1
    assert not dead.messages


def test_a_long_delay_goes_round_without_using_attempts_or_the_redrive_allowance(
    app, stub, journal
):
    dead = stub.create("dead")
    source = stub.create("q", VisibilityTimeout=3, RedrivePolicy=redrive("dead", 2))
    app.enqueue("sqs:q", {"tag": "a", "in_ms": 40 * 60_000})
    body = source.bodies[0]

    def state():
        return source.messages[0].entry["MessageAttributes"]["weir-state"]

    due = json.loads(state()["StringValue"])["due"]
    for _ in range(2):
        worker = app.start("sqs:q", "--wait", "1s", "--max-attempts", 2)
        for _ in range(3):
            [early] = source.messages
            early.visible_at = 0
            wait_until(lambda early=early: early not in source.messages)
        worker.terminate()
        assert worker.wait(20) == 0

    assert not journal.entries()
    assert (source.bodies, dead.bodies) == ([body], [])
    assert [entry["DelaySeconds"] for entry in entries_of(stub, "SendMessageBatch")] == [900] * 7
    carried = json.loads(state()["StringValue"])
    assert due <= carried["due"] < due + 1000

    state()["StringValue"] = json.dumps({**carried, "due": int(time.time() * 1000)})
    source.messages[0].visible_at = 0
    app.run("sqs:q", "--drain")
    assert journal.attempts() == [1]


def test_a_job_that_arrives_early_is_not_deleted_if_its_copy_is_refused(app, stub, journal):
    source = stub.create("q")
    app.enqueue("sqs:q", {"tag": "a", "in_ms": 40 * 60_000})
    stub.script = lambda request: request.action == "SendMessageBatch" and error("AccessDenied")
    [message] = source.messages
    message.visible_at = 0
    worker = app.start("sqs:q")
    wait_until(lambda: message.visible_at > time.time() + 35 * 60)
    assert source.messages == [message]
    assert not journal.entries()
    assert "sqs:SendMessage" in worker.log


def test_a_delay_is_refused_on_an_sqs_fifo_queue(weir, app, moto, name):
    queue = create(weir, f"sqs:{name}.fifo")
    for result in (
        app.run("enqueue", queue, '{"tag":"a","in_ms":5000}', status=1),
        weir.run("enqueue", queue, "Greet", "--in", "5s", status=None),
    ):
        assert result.returncode != 0
        assert "FIFO" in result.stderr
        assert "delay" in result.stderr
    assert weir.depth(queue) == EMPTY


def test_a_fifo_group_keeps_its_order_through_a_failure_while_others_carry_on(app, fifo, journal):
    orders = [{"tag": f"{g}{n}", "group": g, "sleep_ms": 20} for n in range(1, 6) for g in "AB"]
    orders[2] |= {"failures": 1, "retry_in_ms": 3000}
    app.enqueue(fifo, *orders)
    app.run(fifo, "-c", 8, "--drain")

    def story(group):
        return [f"{e.event} {e.tag}" for e in journal.entries() if e.tag.startswith(group)]

    def in_order(group):
        return [f"{event} {group}{n}" for n in range(1, 6) for event in ("start", "done")]

    assert story("A") == [*in_order("A")[:3], *in_order("A")[2:]]
    assert story("B") == in_order("B")
    assert journal.tags("done").index("B3") < journal.tags("done").index("A2")
    assert journal.attempts("A3") == [1]


def test_a_fifo_group_moves_on_once_its_head_is_parked(weir, app, fifo, journal):
    app.enqueue(fifo, {"tag": "bad", "failures": 9}, "b", "c")
    app.run(fifo, *QUICK, "--max-attempts", 3, status=1)
    assert journal.tags("start") == ["bad", "bad", "bad", "b", "c"]
    assert journal.attempts() == [1, 2, 3, 1, 1]
    assert parked_tags(weir, fifo) == ["bad"]


def test_jobs_behind_a_retry_keep_their_order_through_restarts(app, fifo, journal):
    head = {"tag": "head", "failures": 2, "retry_in_ms": 2000, "attempts": 10}
    app.enqueue(fifo, head, "next", "last")
    for count in (1, 2):
        worker = app.start(fifo, "--wait", "1s")
        worker.wait_for_log("failed on attempt")
        worker.terminate()
        assert worker.wait(20) == 0
        assert len(journal.attempts("head")) >= count
    app.start(fifo, "--wait", "1s", "--backoff", "10ms")
    journal.wait_for("done", tag="last")
    assert journal.tags("done") == ["head", "next", "last"]


def test_identical_fifo_jobs_both_run_and_a_retry_waits(weir, app, scheme, name, journal):
    fifo = create(weir, f"{scheme}:{name}.fifo")
    order = {"tag": "same", "failures": 1, "retry_in_ms": 1500}
    assert len(set(app.enqueue(fifo, order, order))) == 2
    app.run(fifo, "--drain")
    assert journal.attempts() == [1, 2, 1, 2]
    assert journal.gaps()[0] >= 1.5
    assert journal.tags("done") == ["same", "same"]
    assert weir.depth(fifo) == EMPTY


def test_jobs_with_one_uniqueness_key_merge(weir, app, scheme, name, journal):
    fifo = create(weir, f"{scheme}:{name}.fifo")
    key = "naïve key " * 30
    app.enqueue(fifo, {"tag": "a", "key": key}, {"tag": "b", "key": key}, {"tag": "c", "key": "c"})
    weir.run("enqueue", fifo, "Task", '"d"', "{}", "--unique-key", key)
    weir.run("enqueue", fifo, "Greet", '"e"', 1, "--unique-key", key)
    app.run(fifo, "--drain")
    assert [tag[0] for tag in journal.tags("done")] == ["a", "c", "e"]


def test_a_uniqueness_key_is_refused_where_it_cannot_work(weir, app, queue):
    assert "FIFO" in app.run("enqueue", queue, '{"tag":"a","key":"k"}', status=1).stderr
    assert weir.depth(queue) == EMPTY


KILLER = {"tag": "killer", "kill_worker": True, "sleep_ms": 30}
SUPERVISED = ("--max-attempts", 3, "--lease", "2s")


@pytest.mark.parametrize("backend", ["local", "sqs"])
def test_a_job_that_kills_its_worker_is_parked_without_its_neighbours(
    weir, app, stub, journal, backend
):
    stub.create("q")
    queue, healthy = f"{backend}:q", [{"tag": tag, "sleep_ms": 200} for tag in numbered("m", 20)]
    app.enqueue(queue, *healthy[:3], KILLER, *healthy[3:])
    assert app.supervise(queue, *SUPERVISED).returncode == 1
    assert journal.attempts("killer") == [1, 2, 3]
    assert set(journal.tags("done")) == set(numbered("m", 20))
    assert parked_tags(weir, queue) == ["killer"]
    assert weir.depth(queue) == EMPTY


def test_a_fifo_job_that_kills_its_worker_is_parked_without_its_neighbours(
    weir, app, fifo, journal
):
    tags = [f"{group}{n}" for n in range(5) for group in "ABCD"]
    healthy = [{"tag": tag, "group": tag[0], "sleep_ms": 60} for tag in tags]
    app.enqueue(fifo, *healthy[:2], {**KILLER, "group": "A"}, *healthy[2:])
    app.supervise(fifo, *SUPERVISED)
    assert parked_tags(weir, fifo) == ["killer"]
    assert len(journal.attempts("killer")) <= (3 if fifo.startswith("local:") else 13)
    first_done = list(dict.fromkeys(journal.tags("done")))
    assert sorted(first_done, key=lambda tag: tag[0]) == sorted(tags)
    assert weir.depth(fifo) == EMPTY


def test_a_timeout_stops_the_job_through_its_token_and_counts_as_a_failure(
    weir, app, queue, journal
):
    app.enqueue(queue, {"tag": "a", "sleep_ms": 600_000, "timeout_ms": 500, "attempts": 2})
    app.run(queue, *QUICK, status=1)
    assert [entry.event for entry in journal.entries()] == ["start", "stopped"] * 2
    assert "timed out after 500ms" in reason(parked(weir, queue)[0])["error"]


def test_a_job_that_ignores_its_timeout_never_runs_beside_itself(weir, app, queue, journal):
    app.enqueue(queue, {"tag": "a", "sleep_ms": 4000, "stubborn": True})
    app.run(queue, *QUICK, "--timeout", "100ms", "--lease", "3s")
    assert [entry.event for entry in journal.entries()] == ["start", "done"]
    assert weir.depth(queue) == EMPTY


def test_sigterm_finishes_short_jobs_and_gives_back_long_ones(weir, app, queue, journal):
    app.enqueue(queue, {"tag": "long", "sleep_ms": 600_000}, {"tag": "short", "sleep_ms": 1000})
    worker = app.start(queue, "-c", 2, "--grace", "3s", "--lease", "300s", "--wait", "1s")
    journal.wait_for("start", 2)
    worker.terminate()
    worker.wait(30)
    assert (journal.tags("done"), journal.tags("stopped")) == (["short"], ["long"])
    assert weir.depth(queue) == (1, 0, 0)


def test_a_job_that_ignores_its_token_cannot_hang_a_shutdown(weir, app, journal):
    app.enqueue("local:q", {"tag": "a", "sleep_ms": 600_000, "stubborn": True})
    worker = app.start("local:q", "--grace", "0s")
    journal.wait_for("start")
    worker.terminate()
    assert worker.wait(30) == 1
    assert sum(weir.depth("local:q")) == 1


def test_a_slow_job_among_instant_ones_holds_up_nothing(app, journal):
    app.run("bulk", "local:q")
    app.enqueue("local:q", {"tag": "slow", "sleep_ms": 600_000})
    app.run("bulk", "local:q")
    app.start("local:q", "-c", 2)
    journal.wait_for("done", 800)


@pytest.mark.parametrize("way", ["threads", "submit", "bulk"])
def test_callers_share_batches_on_sqs(app, stub, way):
    source = stub.create("q")
    stub.script = lambda request: time.sleep(0.02)
    ids = app.run(way, "sqs:q").stdout.decode().split()
    jobs = [json.loads(body) for body in source.bodies]
    assert len(jobs) == 400
    assert {job["id"]: int(job["args"][0]) for job in jobs} == {i: n for n, i in enumerate(ids)}
    assert len(stub.calls("SendMessageBatch")) <= (200 if way == "threads" else 80)


def test_enqueueing_to_a_missing_queue_throws(app, stub):
    result = app.run("greet", "sqs:nowhere", status=1)
    assert "nowhere" in result.stderr
    assert result.stdout == b""


def test_metrics_name_only_registered_jobs(weir, app):
    app.run("greet", "local:q")
    app.enqueue("local:q", {"tag": "a", "park": True})
    send(weir, "local:q", ['{"klass":"Invented","args":[],"retry":false}'])
    worker = app.start("local:q", "--listen", "127.0.0.1:0")
    wait_until(lambda: metric(worker, "weir_jobs_total") == 3)
    assert metric(worker, "weir_jobs_total", job_name="Greet", outcome="done") == 1
    assert metric(worker, "weir_jobs_total", job_name="Task", outcome="parked") == 1
    assert metric(worker, "weir_jobs_total", job_name="Invented") == 0
