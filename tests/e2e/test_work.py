"""`weir work -- COMMAND`: running, retrying, draining and parking."""

import json
import random
import signal
import time
from pathlib import Path

import pytest
from harness.http_stub import Reply
from harness.program import wait_until
from harness.scripted_sqs import error
from harness.working import (
    create,
    dead_letter,
    entries_of,
    handler,
    is_running,
    numbered,
    parked,
    reason,
    redrive,
    send,
)

QUICK = ("--drain", "--backoff", "10ms")
EMPTY = (0, 0, 0)


def test_the_command_gets_the_body_on_stdin_and_success_deletes_it(weir, queue):
    body = "  naïve $HOME `id` 'x'\t "
    send(weir, queue, [body])
    assert weir.run("work", queue, "--drain", "--", "cat").stdout == body.encode()
    assert weir.depth(queue) == EMPTY


def test_binary_bodies_arrive_unchanged(weir, queue):
    body = bytes(byte for byte in range(256) if byte != ord("\n")) * 1000
    weir.run("send", queue, input=body)
    assert weir.run("work", queue, "--drain", "--", "cat").stdout == body


def test_a_command_need_not_read_a_large_body(weir):
    send(weir, "local:q", ["x" * 500_000])
    assert "1 done" in weir.run("work", "local:q", "--drain", "--", "true").stderr


def test_arguments_reach_the_command_without_a_shell(weir):
    send(weir, "local:q", ["a"])
    result = weir.run("work", "local:q", "--drain", "--", "echo", "$HOME", "*", "--", "--help")
    assert result.stdout == b"$HOME * -- --help\n"


def test_the_variables_name_the_message_on_every_attempt(weir, queue):
    send(weir, queue, ["a"])
    script = 'echo "$WEIR_MESSAGE_ID $WEIR_QUEUE $WEIR_ATTEMPT $OWN"; exit 1'
    env = {"OWN": "kept", "WEIR_ATTEMPT": "99"}
    result = weir.run(
        "work", queue, *QUICK, "--max-attempts", 3, "--", "sh", "-c", script, env=env, status=1
    )
    message_id = reason(parked(weir, queue)[0])["id"]
    assert result.stdout.decode().splitlines() == [
        f"{message_id} {queue} {attempt} kept" for attempt in (1, 2, 3)
    ]


def test_the_message_id_is_the_queues_own(weir, stub):
    messages = stub.create("q").messages
    send(weir, "sqs:q", ["a"])
    expected = messages[0].id
    result = weir.run("work", "sqs:q", "--drain", "--", "printenv", "WEIR_MESSAGE_ID")
    assert result.stdout.decode().strip() == expected


def test_status_65_parks_at_once_with_the_body_and_attributes_unchanged(weir, queue, journal):
    send(weir, queue, ['{ "bad": 1.0 }', "good"], "--attribute", "source=web")
    weir.run("work", queue, *QUICK, *handler('[ "$body" = good ] || exit 65'), status=1)
    assert journal.attempts() == [1, 1]
    [record] = parked(weir, queue)
    assert record["body"] == '{ "bad": 1.0 }'
    assert set(record["attributes"]) == {"source", "weir-reason"}
    assert record["attributes"]["source"]["value"] == "web"
    assert (reason(record)["origin"], reason(record)["attempts"]) == (queue, 1)
    assert "65" in reason(record)["error"]
    assert weir.depth(queue) == EMPTY


def test_a_binary_body_survives_retries_and_parking(weir, queue):
    body = b"\x00\xff\x01binary"
    weir.run("send", queue, input=body)
    command = ("--", "sh", "-c", "cat; exit 1")
    assert weir.run("work", queue, *QUICK, "--max-attempts", 2, *command, status=1).stdout == (
        body * 2
    )
    assert weir.run("work", dead_letter(queue), "--drain", "--", "cat").stdout == body


@pytest.mark.parametrize("failure", ["exit 1", "exit 127", "kill -KILL $$"])
def test_any_other_ending_is_retried_and_a_drain_waits_for_that(weir, queue, journal, failure):
    send(weir, queue, ["a"])
    script = f"[ $WEIR_ATTEMPT = 2 ] || {failure}"
    result = weir.run("work", queue, "--drain", "--backoff", "1s", *handler(script))
    assert journal.attempts() == [1, 2]
    assert "1 done, 1 retried, 0 parked" in result.stderr
    assert weir.depth(queue) == EMPTY


def test_the_backoff_doubles_until_the_attempts_are_used_up(weir, queue, journal):
    send(weir, queue, ["a"])
    flags = ("--drain", "--backoff", "600ms", "--max-attempts", 4)
    weir.run("work", queue, *flags, *handler("exit 3"), status=1)
    assert journal.attempts() == [1, 2, 3, 4]
    for gap, least in zip(journal.gaps(), [0.6, 1.2, 2.4], strict=True):
        assert gap >= least
    [record] = parked(weir, queue)
    assert reason(record)["attempts"] == 4
    assert set(record["attributes"]) == {"weir-reason"}
    assert weir.depth(queue) == EMPTY


def test_retries_are_spread_by_jitter(weir, stub):
    stub.create("q")
    send(weir, "sqs:q", numbered("m", 20))
    weir.start("work", "sqs:q", "--backoff", "1000s", "--", "false")

    def waits():
        entries = entries_of(stub, "ChangeMessageVisibilityBatch")
        return [entry["VisibilityTimeout"] for entry in entries if entry["VisibilityTimeout"] > 30]

    wait_until(lambda: len(waits()) == 20)
    assert len(set(waits())) > 10
    assert 990 <= min(waits()) <= max(waits()) <= 1250


def test_a_single_attempt_is_not_retried(weir, queue, journal):
    send(weir, queue, ["a"])
    weir.run("work", queue, *QUICK, "--max-attempts", 1, *handler("exit 1"), status=1)
    assert journal.attempts() == [1]
    assert len(parked(weir, queue)) == 1


def test_attempts_are_remembered_by_the_next_worker(weir, queue, journal):
    send(weir, queue, ["a"])
    flags = ("--backoff", "1s", "--max-attempts", 3, "--wait", "1s", "--lease", "2s")
    for attempt in (1, 2):
        worker = weir.start("work", queue, *flags, *handler(f"gate go{attempt}; exit 1"))
        journal.wait_for("start", attempt)
        worker.terminate()
        worker.wait_for_log("stopping")
        (weir.folder / f"go{attempt}").touch()
        assert worker.wait(20) == 0
    weir.start("work", queue, *flags, *handler("exit 1")).wait_for_log("is parked")
    assert journal.attempts() == [1, 2, 3]


@pytest.mark.parametrize("prefix", ["", "trap '' TERM; "], ids=["obedient", "ignoring SIGTERM"])
def test_a_timed_out_job_and_its_children_are_gone_before_the_retry(weir, journal, prefix):
    send(weir, "local:q", ["a"])
    script = f"""
    if [ $WEIR_ATTEMPT = 1 ]; then
        {prefix}(trap '' TERM; exec sleep 60) & echo $$ $! > pids; wait
    else
        for pid in $(< pids); do grep -s '^State:.[^ZX]' /proc/$pid/status && note overlap; done; :
    fi"""
    result = weir.run("work", "local:q", *QUICK, "--timeout", "2s", *handler(script))
    assert "timed out after 2s" in result.stderr
    assert len((weir.folder / "pids").read_text().split()) == 2
    assert journal.attempts() == [1, 2]
    assert not journal.entries("overlap")


def test_a_timed_out_job_has_failed_even_if_it_exits_cleanly(weir):
    send(weir, "local:q", ["a"])
    flags = ("--timeout", "1s", "--max-attempts", 1)
    weir.run("work", "local:q", *QUICK, *flags, *handler("trap 'exit 0' TERM; gate no"), status=1)
    assert "timed out" in reason(parked(weir, "local:q")[0])["error"]


def test_a_job_does_not_outlive_a_killed_worker(weir, journal):
    send(weir, "local:q", ["a"])
    worker = weir.start("work", "local:q", *handler("echo $$ > pid; note ready; exec sleep 15"))
    journal.wait_for("ready")
    worker.kill()
    pid = int((weir.folder / "pid").read_text())
    wait_until(lambda: not is_running(pid), 8, "the job to end, or it would run beside its retry")


def test_a_job_inherits_no_descriptors_of_the_worker(weir, queue):
    send(weir, queue, ["a"])
    flags = ("--drain", "--listen", "127.0.0.1:0")
    result = weir.run("work", queue, *flags, "--", "sh", "-c", "ls /proc/$$/fd; :")
    assert result.stdout.split() == [b"0", b"1", b"2"]


def test_draining_an_empty_queue_succeeds(weir, queue):
    assert "0 done" in weir.run("work", queue, "--drain", "--", "false").stderr


def test_a_drain_reports_delayed_messages_and_leaves_them(weir, queue, journal):
    send(weir, queue, ["later", "later"], "--delay", "10m")
    send(weir, queue, ["now"])
    assert "2 messages still delayed" in weir.run("work", queue, "--drain", *handler()).stderr
    assert journal.tags("done") == ["now"]
    assert weir.depth(queue) == (0, 0, 2)


def test_a_drain_does_not_trust_an_empty_receive(weir, stub, journal):
    stub.create("q")
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: (
        request.action == "ReceiveMessage" and len(stub.calls("ReceiveMessage")) <= 3 and Reply({})
    )
    weir.run("work", "sqs:q", "--drain", *handler())
    assert journal.tags("done") == ["a"]


def test_a_drain_does_not_sit_out_the_idle_pause(weir, queue):
    send(weir, queue, ["a"])
    flags = (*QUICK, "--sleep", "10m")
    weir.run("work", queue, *flags, *handler("[ $WEIR_ATTEMPT = 2 ]"), timeout=20)


def test_a_drain_of_a_missing_queue_fails_and_names_it(weir, moto, name):
    assert name in weir.run("work", f"sqs:{name}", "--drain", "--", "true", status=None).stderr
    assert weir.run("work", f"sqs:{name}", "--", "true", status=None).returncode in (1, 2)


@pytest.mark.parametrize(
    ("content", "mode"),
    [(None, 0), ("#!/bin/sh\n", 0o644), ("#!/no/such/shell\n", 0o755), ("\0junk", 0o755)],
    ids=["missing", "not executable", "missing interpreter", "not a program"],
)
def test_a_command_that_cannot_start_costs_no_attempt(weir, journal, content, mode):
    send(weir, "local:q", ["a"])
    if content:
        (weir.folder / "job").write_text(content)
        (weir.folder / "job").chmod(mode)
    assert "job" in weir.run("work", "local:q", "--", "./job", status=2).stderr
    assert weir.depth("local:q") == (1, 0, 0)
    weir.run("work", "local:q", "--drain", *handler())
    assert journal.attempts() == [1]


def test_the_dead_letter_flag_wins_over_the_redrive_target(weir, queue):
    send(weir, queue, ["a"])
    weir.run("work", queue, *QUICK, "--dead-letter", "local:other", *handler("exit 65"), status=1)
    assert [record["body"] for record in weir.records("local:other")] == ["a"]
    assert weir.depth(dead_letter(queue)) == EMPTY


def test_a_queue_cannot_be_its_own_dead_letter_queue(weir):
    result = weir.run("work", "local:q", "--dead-letter", "local:q", "--", "true", status=2)
    assert "its own dead-letter queue" in result.stderr


def test_the_redrive_target_is_where_messages_are_parked(weir, stub):
    graveyard = stub.create("graveyard")
    stub.create("q", RedrivePolicy=redrive("graveyard", 5))
    send(weir, "sqs:q", ["a"])
    weir.run("work", "sqs:q", *QUICK, *handler("exit 65"), status=1)
    assert graveyard.bodies == ["a"]
    assert not stub.calls("CreateQueue")


@pytest.mark.parametrize("suffix", ["", ".fifo"])
def test_the_dead_letter_queue_is_created_on_first_need(weir, moto, name, suffix):
    attributes = {"FifoQueue": "true"} if suffix else {}
    moto.create_queue(QueueName=name + suffix, Attributes=attributes)
    queue = f"sqs:{name}{suffix}"
    send(weir, queue, ["a"])
    weir.run("work", queue, *QUICK, "--", "true")
    assert len(moto.list_queues(QueueNamePrefix=name)["QueueUrls"]) == 1

    send(weir, queue, ["b", "c"])
    weir.run("work", queue, *QUICK, *handler("exit 65"), status=1)
    assert sorted(record["body"] for record in parked(weir, queue)) == ["b", "c"]
    url = moto.get_queue_url(QueueName=f"{name}-dead{suffix}")["QueueUrl"]
    found = moto.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    assert found["MessageRetentionPeriod"] == str(14 * 86_400)


@pytest.mark.parametrize(
    ("action", "grant"),
    [("CreateQueue", "sqs:CreateQueue"), ("SendMessageBatch", "sqs:SendMessage")],
)
def test_a_message_that_may_not_be_parked_stays_and_the_error_says_what_to_grant(
    weir, stub, journal, action, grant
):
    source = stub.create("q")
    send(weir, "sqs:q", ["bad", "good"])
    stub.script = lambda request: request.action == action and error("AccessDenied", 403)
    result = weir.run("work", "sqs:q", *QUICK, *handler('[ "$body" = good ] || exit 65'), status=1)
    assert grant in result.stderr
    assert "q-dead" in result.stderr
    assert source.bodies == ["bad"]
    assert journal.attempts("bad") == [1]


def test_a_fifo_group_does_not_pass_a_message_that_could_not_be_parked(weir, stub, journal):
    send(weir, "local:q.fifo", ["bad", "next"])
    flags = (*QUICK, "--dead-letter", "sqs:missing", "--lease", "2s")
    weir.run("work", "local:q.fifo", *flags, *handler("exit 65"), status=1)
    assert journal.tags("start") == ["bad"]
    assert sum(weir.depth("local:q.fifo")) == 2


@pytest.mark.parametrize(
    ("spare_bytes", "fields"),
    [
        (500, {"v", "error", "origin", "id", "attempts", "sent_at", "parked_at"}),
        (90, {"v", "error"}),
    ],
)
def test_the_reason_is_shortened_to_fit(weir, stub, spare_bytes, fields):
    stub.create("q")
    dead = stub.create("q-dead", MaximumMessageSize=2048)
    body = "x" * (2048 - spare_bytes)
    send(weir, "sqs:q", [body])
    weir.run("work", "sqs:q", *QUICK, *handler("exit 65"), status=1)
    assert dead.bodies == [body]
    text = dead.messages[0].entry["MessageAttributes"]["weir-reason"]["StringValue"]
    assert set(json.loads(text)) == fields


@pytest.mark.parametrize(("size", "count"), [(2048, 0), (1, 10)], ids=["bytes", "attributes"])
def test_a_full_message_is_retried_and_parked_without_a_reason(weir, stub, journal, size, count):
    source = stub.create("q", MaximumMessageSize=2048)
    dead = stub.create("q-dead", MaximumMessageSize=2048)
    names = numbered("a", count)
    send(weir, "sqs:q", ["x" * size], *(f"--attribute={name}=1" for name in names))
    weir.run("work", "sqs:q", *QUICK, "--max-attempts", 2, *handler("exit 1"), status=1)
    assert journal.attempts() == [1, 2]
    assert (source.bodies, dead.bodies) == ([], ["x" * size])
    assert sorted(dead.messages[0].entry.get("MessageAttributes", {})) == names


def test_a_message_too_large_for_the_dead_letter_queue_stays(weir, stub):
    source = stub.create("q")
    stub.create("q-dead", MaximumMessageSize=1024)
    send(weir, "sqs:q", ["x" * 2000])
    assert "cannot park" in weir.run("work", "sqs:q", *QUICK, *handler("exit 65"), status=1).stderr
    assert source.bodies == ["x" * 2000]


def test_a_worker_that_may_not_send_to_its_queue_still_retries_and_parks(weir, stub, journal):
    source, dead = stub.create("q"), stub.create("q-dead")
    send(weir, "sqs:q", ["a"])
    stub.script = lambda request: (
        request.action == "SendMessageBatch"
        and request.json["QueueUrl"].endswith("/q")
        and error("AccessDenied", 403)
    )
    weir.run("work", "sqs:q", *QUICK, "--max-attempts", 3, *handler("exit 1"), status=1)
    assert journal.attempts() == [1, 2, 3]
    assert (source.bodies, dead.bodies) == ([], ["a"])


def test_parking_from_a_fifo_queue_keeps_the_group_and_derives_a_new_deduplication_id(
    weir, moto, name
):
    queue = create(weir, f"sqs:{name}.fifo")
    for target in (f"{name}.fifo", f"{name}-dead.fifo"):
        moto.send_message(
            QueueUrl=moto.get_queue_url(QueueName=target)["QueueUrl"],
            MessageBody="same",
            MessageGroupId="g",
            MessageDeduplicationId="taken",
        )
    send(weir, queue, ["same"], "--group", "g")
    weir.run("work", queue, *QUICK, *handler("exit 65"), status=1)
    records = weir.records(dead_letter(queue), "--delete")
    assert [(record["body"], record["group"]) for record in records] == [("same", "g")] * 3
    assert len({record["dedup_id"] for record in records}) == 3


def test_a_standard_queue_can_park_in_a_fifo_queue_and_the_reverse(weir, scheme, name):
    plain, fifo = create(weir, f"{scheme}:{name}", ["a"]), create(weir, f"{scheme}:{name}.fifo")
    weir.run("work", plain, *QUICK, "--dead-letter", fifo, *handler("exit 65"), status=1)
    weir.run("work", fifo, *QUICK, "--dead-letter", plain, *handler("exit 65"), status=1)
    [record] = weir.records(plain, "--delete")
    assert (record["body"], reason(record)["origin"]) == ("a", fifo)


@pytest.mark.parametrize("limit", [1, 3])
def test_a_queues_own_redrive_limit_caps_the_attempts(weir, stub, journal, limit):
    dead = stub.create("dead")
    stub.create("q", RedrivePolicy=redrive("dead", limit))
    send(weir, "sqs:q", ["a"])
    weir.run("work", "sqs:q", *QUICK, "--max-attempts", 10, *handler("exit 1"), status=1)
    assert journal.attempts() == list(range(1, limit + 1))
    assert "weir-reason" in dead.messages[0].entry["MessageAttributes"]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("backend", ["local", "sqs"])
def test_killing_workers_at_random_moments_loses_nothing(weir, stub, journal, backend, seed):
    stub.create("q")
    queue, bodies = f"{backend}:q", numbered("m", 200)
    send(weir, queue, bodies)
    script = "case $body in *00) exit 65;; *7) [ $WEIR_ATTEMPT -gt 1 ];; *) sleep 0.02;; esac"
    flags = ("--lease", "2s", "--wait", "1s", "--backoff", "10ms", "-c", 4)
    chance = random.Random(seed)
    for _ in range(8):
        started = len(journal.entries("start"))
        worker = weir.start("work", queue, *flags, *handler(script))
        journal.wait_for("start", min(started + chance.randint(0, 15), len(bodies)))
        time.sleep(chance.uniform(0, 0.03))
        worker.send_signal(signal.SIGKILL)
        worker.wait()
    weir.run("work", queue, *flags, "--drain", *handler(script), status=None)
    assert weir.depth(queue) == EMPTY
    assert {record["body"] for record in parked(weir, queue)} == {"m000", "m100"}
    assert set(journal.tags("done")) == set(bodies) - {"m000", "m100"}


@pytest.mark.parametrize("backend", ["local", "sqs"])
def test_a_job_that_waits_to_run_alone_is_not_blamed_for_anothers_crash(
    weir, stub, journal, backend
):
    stub.create("q")
    queue = f"{backend}:q"
    flags = ("--max-attempts", 2, "--lease", "2s", "--wait", "1s")
    send(weir, queue, ["innocent"])
    worker = weir.start("work", queue, "-c", 1, *flags, *handler("gate no"))
    journal.wait_for("start")
    worker.kill()

    send(weir, queue, ["killer"])
    script = '[ "$body" = innocent ] || { sleep 6; kill -KILL $PPID; false; }'
    weir.run("work", queue, *flags, *handler(script), status=-signal.SIGKILL)
    weir.run("work", queue, *flags, "--drain", *handler(), status=None)
    assert "innocent" in journal.tags("done")


def test_a_crash_parks_nothing_however_many_fifo_groups_were_running(weir, fauxqs, name, journal):
    queue, groups = create(weir, f"sqs:{name}.fifo"), numbered("g", 40)
    for group in groups:
        send(weir, queue, [group], "--group", group)
    flags = ("--max-attempts", 1, "--lease", "2s", "-c", 40)
    worker = weir.start("work", queue, *flags, *handler("exec sleep 60"))
    journal.wait_for("start", 40)
    worker.kill()
    weir.run("work", queue, *flags, "--drain", *handler(), timeout=120)
    assert set(journal.tags("done")) == set(groups)


def test_waiting_behind_a_failing_fifo_job_does_not_cost_the_retries(weir, fifo, journal):
    send(weir, fifo, ["head", "next"])
    flags = ("--max-attempts", 3, "--backoff", "1s", "--wait", "1s", "--lease", "2s")
    for count in (1, 2):
        worker = weir.start("work", fifo, *flags, *handler(f"gate go{count}; exit 1"))
        journal.wait_for("start", count)
        worker.terminate()
        worker.wait_for_log("stopping")
        (weir.folder / f"go{count}").touch()
        assert worker.wait(20) == 0
    fails_once = '[ "$body" = head ] || [ -e failed ] || { touch failed; false; }'
    worker = weir.start("work", fifo, *flags, *handler(fails_once))
    wait_until(lambda: "is parked" in worker.log or len(journal.tags("done")) == 2, 40)
    assert journal.tags("done") == ["head", "next"]


def test_fifo_groups_keep_their_order_through_failures_and_two_workers(weir, fifo, journal):
    groups = {group: numbered(group, 25) for group in "abcd"}
    for group, bodies in groups.items():
        send(weir, fifo, bodies, "--group", group)
    script = "[[ $body != *[38] || -e $body ]] || { touch $body; false; }"
    command = ("work", fifo, "-c", 3, "--backoff", "10ms", "--wait", "1s", *handler(script))
    first = weir.start(*command)
    weir.start(*command)
    journal.wait_for("done", 30)
    first.terminate()
    journal.wait_for("done", 100)
    for group, bodies in groups.items():
        assert [tag for tag in journal.tags("done") if tag.startswith(group)] == bodies


def test_a_waiting_local_worker_is_woken_by_another_process(weir, journal):
    worker = weir.start("work", "local:q", "--wait", "20s", *handler())
    worker.wait_for_log("working")
    for count in range(1, 4):
        time.sleep(0.3)  # For the next receive to begin its wait.
        send(weir, "local:q", ["a"])
        journal.wait_for("done", count, timeout=10)


def test_an_idle_worker_does_not_spin(weir, queue):
    worker = weir.start("work", queue, "--", "true")
    worker.wait_for_log("working")
    time.sleep(2)
    fields = Path(f"/proc/{worker.pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = map(int, fields[11:13])
    assert user_ticks + system_ticks < 50
