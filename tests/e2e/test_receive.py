import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from harness.http_stub import Reply
from harness.lines import joined, numbered
from harness.program import wait_until
from harness.scripted_sqs import error

RECEIVE = "ReceiveMessage"


@pytest.fixture(params=["local", "sqs"])
def queue(request, weir, name):
    """An empty queue on each backend, SQS being fauxqs."""
    if request.param == "sqs":
        request.getfixturevalue("fauxqs")
    weir.run("queue", "create", f"{request.param}:{name}")
    return f"{request.param}:{name}"


def fill(weir, queue, count, width=0):
    lines = numbered(count, width=width)
    weir.run("send", queue, input=joined(lines))
    return lines


def receive(weir, *arguments):
    return sorted(weir.run("receive", *arguments).stdout.decode().splitlines())


def with_redrive(stub, limit):
    target = stub.create("dead").attributes["QueueArn"]
    policy = {"deadLetterTargetArn": target, "maxReceiveCount": limit}
    return stub.create("q", RedrivePolicy=json.dumps(policy))


def test_an_empty_queue_prints_nothing(weir, queue):
    assert receive(weir, queue) == []


def test_bodies_are_printed_byte_for_byte(weir, queue):
    weir.run("send", queue, input=b"\x00\xff caf\xc3\xa9 ")
    assert weir.run("receive", queue, "--delete").stdout == b"\x00\xff caf\xc3\xa9 \n"
    assert weir.depth(queue) == (0, 0, 0)


def test_a_record_describes_the_message(weir, queue):
    weir.run("send", queue, "--attribute=k=v", input=b"\xff\x00")
    (record,) = weir.records(queue, "--delete")
    assert record.pop("id")
    age = datetime.now(UTC) - datetime.fromisoformat(record.pop("sent_at"))
    assert abs(age) < timedelta(minutes=5)
    attributes = {"k": {"type": "String", "value": "v"}}
    assert record == {"body_base64": "/wA=", "attributes": attributes, "receive_count": 1}


def test_count_takes_no_more_and_hides_no_others(weir, queue):
    lines = fill(weir, queue, 40)
    first = receive(weir, queue, "--count=13", "--delete")
    assert len(first) == 13
    assert weir.depth(queue) == (27, 0, 0)
    assert sorted(first + receive(weir, queue, "--count=100", "--delete")) == lines


def test_a_look_shows_each_message_once_and_leaves_it_visible(weir, queue):
    lines = fill(weir, queue, 135)
    assert len(receive(weir, queue, "-n", 3)) == 3
    assert weir.depth(queue) == (135, 0, 0)
    assert receive(weir, queue) == lines
    assert weir.depth(queue) == (135, 0, 0)


@pytest.mark.parametrize("flags", [[], ["--delete"]])
def test_a_full_output_fails_and_deletes_nothing(weir, queue, flags):
    fill(weir, queue, 25)
    with Path("/dev/full").open("wb") as full:
        process = weir.start("receive", queue, *flags, stdout=full)
    assert process.wait(30) == 1
    assert "No space left" in process.log
    assert weir.depth(queue) == (25, 0, 0)


def test_a_closed_pipe_fails_and_deletes_nothing(weir, queue):
    fill(weir, queue, 25)
    reader, writer = os.pipe()
    os.close(reader)
    process = weir.start("receive", queue, "--delete", stdout=writer)
    os.close(writer)
    assert process.wait(30) == 1
    assert weir.depth(queue) == (25, 0, 0)


def test_sigterm_leaves_in_the_queue_whatever_was_not_printed(weir, queue):
    lines = fill(weir, queue, 500, width=1000)
    process = weir.start("receive", queue, "--delete", stdout=subprocess.PIPE, bufsize=0)
    printed = process.stdout.read(1)
    process.terminate()
    printed += process.communicate(timeout=30)[0]
    assert weir.depth(queue)[1] == 0
    assert sorted(printed.decode().splitlines() + receive(weir, queue, "--delete")) == lines


def test_nothing_is_deleted_while_its_output_is_blocked(weir, stub):
    queue = stub.create("q")
    (line,) = fill(weir, "sqs:q", 1, width=500_000)
    queue.attributes["VisibilityTimeout"] = "2"
    process = weir.start("receive", "sqs:q", "--delete", stdout=subprocess.PIPE)
    wait_until(lambda: stub.calls("ChangeMessageVisibilityBatch"), 40, "a renewal")
    assert queue.bodies == [line]
    assert line.encode() in process.communicate(timeout=30)[0]
    assert queue.bodies == []


def test_a_look_that_could_dead_letter_needs_force(weir, stub):
    queue = with_redrive(stub, 3)
    lines = fill(weir, "sqs:q", 2)
    refusal = weir.run("receive", "sqs:q", status=2).stderr
    assert "--force" in refusal
    assert "dead" in refusal
    assert not stub.calls(RECEIVE)
    assert receive(weir, "sqs:q", "--force") == lines
    assert [message.receives for message in queue.messages] == [1, 1]
    assert receive(weir, "sqs:q", "--delete") == lines


def test_a_look_needs_force_when_the_redrive_policy_is_unreadable(weir, stub):
    stub.create("q")
    lines = fill(weir, "sqs:q", 2)
    stub.script = lambda r: r.action == "GetQueueAttributes" and error("AccessDenied", 403)
    assert "sqs:GetQueueAttributes" in weir.run("receive", "sqs:q", status=2).stderr
    assert receive(weir, "sqs:q", "--force", "-n", 2) == lines


@pytest.mark.parametrize("flags", [[], ["--delete"]])
def test_false_empty_receives_do_not_end_the_read(weir, stub, flags):
    stub.create("q")
    lines = fill(weir, "sqs:q", 35)
    stub.script = lambda r: r.action == RECEIVE and len(stub.calls(RECEIVE)) % 3 == 1 and Reply({})
    assert receive(weir, "sqs:q", *flags) == lines


def test_a_body_with_a_wrong_md5_is_never_printed(weir, stub):
    queue = stub.create("q")
    lines = fill(weir, "sqs:q", 1)

    def script(request):
        reply = stub.handle(request)
        if "Messages" in reply.body and queue.messages[0].receives == 1:
            reply.body["Messages"][0]["Body"] = "altered"
            queue.messages[0].visible_at = 0
        return reply

    stub.script = script
    result = weir.run("receive", "sqs:q", "--delete")
    assert result.stdout.decode().splitlines() == lines
    assert "MD5" in result.stderr


def test_a_message_left_hidden_by_a_wrong_md5_is_not_a_success(weir, stub):
    queue = stub.create("q", VisibilityTimeout=300)
    fill(weir, "sqs:q", 3)

    def script(request):
        reply = stub.handle(request)
        for message in reply.body.get("Messages", [])[:1]:
            message["MD5OfBody"] = "0" * 32
        return reply

    stub.script = script
    weir.run("receive", "sqs:q", "--delete", status=1)
    assert queue.messages


def test_a_refused_delete_fails_and_says_what_to_grant(weir, stub):
    stub.create("q")
    fill(weir, "sqs:q", 1)
    stub.script = lambda r: r.action == "DeleteMessageBatch" and error("AccessDenied", 403)
    assert "sqs:DeleteMessage" in weir.run("receive", "sqs:q", "--delete", status=1).stderr


def test_a_missing_queue_fails(weir, stub):
    assert "does not exist" in weir.run("receive", "sqs:q", status=1).stderr
