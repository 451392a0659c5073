import base64
import json
import os
import signal
import subprocess
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from harness.http_stub import SILENCE, Reply
from harness.lines import joined, numbered, unsent_numbers
from harness.program import wait_until
from harness.scripted_sqs import MIB, error, size_of
from harness.terminal import on_terminal

KIB = 1024
BOM = b"\xef\xbb\xbf"
SEND = "SendMessageBatch"


@pytest.fixture
def queue(weir, scheme, name):
    weir.run("queue", "create", f"{scheme}:{name}")
    return f"{scheme}:{name}"


def send(weir, *arguments, **options):
    """Gives the JSON summary."""
    return json.loads(weir.run("send", "--json", *arguments, **options).stdout)


def body_of(record):
    return record["body"].encode() if "body" in record else base64.b64decode(record["body_base64"])


def bodies(weir, queue):
    return [body_of(record) for record in weir.records(queue, "--delete")]


def reason_of(record):
    return json.loads(record["attributes"]["weir-reason"]["value"])


def entries(stub):
    return [entry for call in stub.calls(SEND) for entry in call.json["Entries"]]


def feed(process, text):
    process.stdin.write(text.encode())
    process.stdin.flush()


def fail_once_holding(stub, count):
    """Gives a queue that answers every send with 503 once it holds `count` messages."""
    queue = stub.create("q")
    stub.script = lambda request: len(queue.messages) >= count and error("ServiceUnavailable", 503)
    return queue


class TestLines:
    def test_line_ends_and_a_leading_bom_are_dropped_and_all_else_is_kept(self, weir, queue):
        kept = [b" padded\t", b" ", b"in\rside", BOM + b"later", b'"\\/', b"\x00\xff\x1b"]
        data = BOM + b"first\r\n\r\n\n" + b"\n".join(kept) + b"\nno newline"
        assert send(weir, queue, input=data)["sent"] == 8
        assert sorted(bodies(weir, queue)) == sorted([b"first", *kept, b"no newline"])

    def test_files_and_stdin_are_each_read_from_their_own_start(self, weir, queue, tmp_path):
        (tmp_path / "a").write_bytes(BOM + b"a1\na2")
        (tmp_path / "empty").write_bytes(b"")
        (tmp_path / "b c").write_bytes(BOM + b"b1\r\n")
        weir.run("send", queue, "a", "empty", "-", "b c", input="piped")
        assert sorted(bodies(weir, queue)) == [b"a1", b"a2", b"b1", b"piped"]

    def test_line_ends_that_straddle_reads_are_dropped(self, weir, tmp_path):
        lines = [b"x" * (64 * KIB - 1), b"y" * (64 * KIB - 2), b"z"]
        (tmp_path / "in").write_bytes(b"\r\n".join(lines))
        weir.run("send", "local:q", "in")
        assert bodies(weir, "local:q") == lines

    def test_empty_input_succeeds(self, weir):
        assert send(weir, "local:q", input="\n\r\n")["sent"] == 0

    @pytest.mark.parametrize("bad", ["missing.log", "."])
    def test_nothing_is_sent_if_any_input_is_unreadable(self, weir, stub, tmp_path, bad):
        stub.create("q")
        (tmp_path / "good").write_text("line\n")
        assert f"cannot read {bad}" in weir.run("send", "sqs:q", "good", bad, status=2).stderr
        assert not stub.calls(SEND)

    def test_a_lone_line_leaves_while_stdin_is_open(self, weir, queue):
        process = weir.start("send", queue, stdin=subprocess.PIPE)
        for count in (1, 2):
            feed(process, "lone\n")
            wait_until(lambda count=count: weir.depth(queue)[0] == count)
        process.stdin.close()
        assert process.wait(20) == 0


class TestEnvelope:
    def test_attributes_go_with_every_message(self, weir, queue):
        weir.run("send", queue, "--attribute", "a=1=2,3", "--attribute", "b=é", input="x\ny\n")
        wanted = {"a": {"type": "String", "value": "1=2,3"}, "b": {"type": "String", "value": "é"}}
        assert [r["attributes"] for r in weir.records(queue, "--delete")] == [wanted, wanted]

    def test_a_delayed_message_is_hidden(self, weir, queue):
        weir.run("send", queue, "--delay", "10m", input="x")
        assert weir.depth(queue) == (0, 0, 1)

    def test_a_delayed_message_appears_when_due(self, weir):
        began = time.monotonic()
        weir.run("send", "local:q", "--delay", "1s", input="x")
        assert wait_until(lambda: bodies(weir, "local:q")) == [b"x"]
        assert time.monotonic() - began >= 1

    def test_fifo_keeps_order_groups_and_identical_lines(self, weir, scheme, name):
        queue = f"{scheme}:{name}.fifo"
        lines = ["same", "same", *numbered(12), "same"]
        weir.run("queue", "create", queue)
        weir.run("send", queue, "--group", "a", input=joined(lines))
        weir.run("send", queue, input="same")
        groups = {}
        for record in weir.records(queue, "--delete"):
            groups.setdefault(record["group"], []).append(record["body"])
        assert groups == {"a": lines, "default": ["same"]}

    @pytest.mark.parametrize(
        "arguments",
        [
            ["sqs:q", "--delay", "16m"],
            ["sqs:q.fifo", "--delay", "1s"],
            ["sqs:q.fifo", "--group", "has space"],
            ["sqs:q", "--attribute", "novalue"],
            ["sqs:q", "--attribute", "AWS.reserved=1"],
            ["sqs:q", *(f"--attribute=a{number}=1" for number in range(11))],
        ],
    )
    def test_options_that_sqs_would_refuse_are_bad_usage(self, weir, stub, arguments):
        stub.create("q")
        stub.create("q.fifo")
        weir.run("send", *arguments, input="x", status=2)
        assert not stub.calls(SEND)


class TestOtherClients:
    def test_only_forbidden_bodies_are_encoded_marked_and_counted(self, weir, stub):
        queue = stub.create("q")
        forbidden = [b"nul\x00", b"latin \xe9", "\uffff".encode(), b"\xed\xa0\x80", b"\x1b[0m"]
        allowed = ["tab\tdel\x7f", "\ufffd\U0001f600", "aGk="]
        result = weir.run(
            "send", "sqs:q", "--json", input=b"\n".join([*forbidden, joined(allowed).encode()])
        )
        assert json.loads(result.stdout)["encoded"] == 5
        assert "5 as base64" in result.stderr
        marked = {"weir-encoding": {"DataType": "String", "StringValue": "base64"}}
        assert {e["MessageBody"]: e.get("MessageAttributes", {}) for e in entries(stub)} == {
            **{base64.b64encode(body).decode(): marked for body in forbidden},
            **{body: {} for body in allowed},
        }
        assert len(queue.messages) == 8

    def test_boto3_reads_what_weir_sent(self, weir, moto, name):
        url = moto.create_queue(QueueName=name)["QueueUrl"]
        body = 'naïve 😀 "quoted" \\ <&>'
        weir.run("send", url, "--attribute", "mood=🎉", input=body)
        (message,) = moto.receive_message(QueueUrl=url, MessageAttributeNames=["All"])["Messages"]
        assert message["Body"] == body
        assert message["MessageAttributes"] == {"mood": {"DataType": "String", "StringValue": "🎉"}}

    def test_weir_reads_what_boto3_sent(self, weir, moto, name):
        sent = moto.send_message(
            QueueUrl=moto.create_queue(QueueName=name)["QueueUrl"],
            MessageBody="two\nlines 😀",
            MessageAttributes={
                "text": {"DataType": "String.emoji", "StringValue": "🎉"},
                "count": {"DataType": "Number", "StringValue": "1.5"},
                "blob": {"DataType": "Binary.gif", "BinaryValue": b"\x00\xff"},
            },
        )
        (record,) = weir.records(f"sqs:{name}", "--delete")
        assert (record["id"], record["body"]) == (sent["MessageId"], "two\nlines 😀")
        assert record["attributes"] == {
            "text": {"type": "String.emoji", "value": "🎉"},
            "count": {"type": "Number", "value": "1.5"},
            "blob": {"type": "Binary.gif", "value_base64": "AP8="},
        }

    def test_thousands_of_lines_arrive_once_in_full_batches(self, weir, fauxqs, name, tmp_path):
        fauxqs.create_queue(QueueName=name)
        lines = numbered(10_000, width=200)
        (tmp_path / "in").write_text(joined(lines))
        summary = send(weir, f"sqs:{name}", "in")
        assert summary["sent"] == 10_000
        assert summary["billed_requests"] <= 1100
        taken = weir.run("receive", f"sqs:{name}", "--delete").stdout
        assert sorted(taken.decode().splitlines()) == lines
        assert weir.depth(f"sqs:{name}") == (0, 0, 0)


class TestOversize:
    @pytest.mark.parametrize("limit", [MIB, 256 * KIB])
    def test_batches_split_by_bytes_and_what_cannot_fit_is_parked(self, weir, stub, limit):
        queue = stub.create("q", MaximumMessageSize=limit)
        room = limit - len("k" + "String" + "v")
        lines = [*numbered(10, width=300 * KIB), "e" * room, "o" * (room + 1), "h" * 2 * MIB, "end"]
        summary = send(weir, "sqs:q", "--attribute", "k=v", input=joined(lines), status=1)
        too_large = sorted(line.encode() for line in lines if len(line) > room)
        assert sorted(queue.bodies) == sorted(line for line in lines if len(line) <= room)
        assert (summary["sent"], summary["parked"]) == (len(queue.messages), len(too_large))
        assert max(sum(map(size_of, call.json["Entries"])) for call in stub.calls(SEND)) <= limit
        assert sorted(bodies(weir, "local:rejects")) == too_large

    def test_a_line_that_fits_only_before_encoding_is_parked_as_it_was(self, weir, stub):
        stub.create("q", MaximumMessageSize=KIB)
        weir.run("send", "sqs:q", input=b"\xff" * 900, status=1)
        assert bodies(weir, "local:rejects") == [b"\xff" * 900]

    def test_dead_letter_names_where_lines_are_parked(self, weir, stub):
        queue, dead = stub.create("q", MaximumMessageSize=KIB), stub.create("big")
        lines = ["ok", "x" * 2000]
        result = weir.run("send", "sqs:q", "--dead-letter=sqs:big", input=joined(lines), status=1)
        assert "line 2" in result.stderr
        assert queue.bodies + dead.bodies == lines
        assert reason_of(weir.records("sqs:big", "--delete")[0])["origin"] == "sqs:q"

    @pytest.mark.parametrize("dead_letter", ["sqs:small", "sqs:missing"])
    def test_a_line_that_the_dead_letter_queue_refuses_is_kept(self, weir, stub, dead_letter):
        stub.create("q", MaximumMessageSize=KIB)
        stub.create("small", MaximumMessageSize=KIB)
        weir.run("send", "sqs:q", "--dead-letter", dead_letter, input="x" * 2000, status=1)
        assert bodies(weir, "local:rejects") == [b"x" * 2000]

    def test_a_line_too_long_for_any_queue_is_parked_in_parts(self, weir):
        line = b"0123456789a" * (17 * MIB // 11)
        summary = send(weir, "local:q", input=b"before\n" + line + b"\r\nafter\n", status=1)
        assert (summary["sent"], summary["parked"]) == (2, 1)
        assert bodies(weir, "local:q") == [b"before", b"after"]
        parts = weir.records("local:rejects")
        assert [reason_of(part)["error"][-6:] for part in parts] == ["part 1", "part 2", "part 3"]
        assert b"".join(map(body_of, parts)) == line

    @pytest.mark.parametrize(("size", "parked"), [(8 * MIB - 1, 0), (8 * MIB, 0), (8 * MIB + 1, 1)])
    def test_lines_around_the_local_limit_are_kept_whole(self, weir, size, parked):
        assert send(weir, "local:q", input=b"x" * size + b"\r\n", status=parked)["parked"] == parked
        assert sum(map(len, bodies(weir, "local:rejects" if parked else "local:q"))) == size

    def test_an_unreadable_size_limit_is_found_by_refusal(self, weir, stub):
        queue = stub.create("q", MaximumMessageSize=KIB)
        stub.script = lambda request: request.action != SEND and error("AccessDenied", 403)
        summary = send(weir, stub.url_of("q"), input=joined(["a", "x" * 2000, "b"]), status=1)
        assert (sorted(queue.bodies), summary["parked"]) == (["a", "b"], 1)


class TestFaults:
    def test_each_entry_of_a_reply_is_honoured(self, weir, stub):
        queue, lines = stub.create("q"), numbered(10)
        faults = {lines[1]: False, lines[4]: True, lines[8]: False}

        def script(request):
            if request.action != SEND:
                return None
            body = request.json
            failed = [
                {"Id": entry["Id"], "Code": "Scripted", "SenderFault": faults.pop(text)}
                for entry in body["Entries"]
                if (text := entry["MessageBody"]) in faults
            ]
            rest = [e for e in body["Entries"] if e["Id"] not in {f["Id"] for f in failed}]
            passed = [{"Id": entry["Id"], **stub._send(queue, entry)} for entry in rest]
            return Reply({"Successful": passed[::-1], "Failed": failed})

        stub.script = script
        summary = send(
            weir, "sqs:q", "--attribute=k=v", "--delay=7s", input=joined(lines), status=1
        )
        assert (summary["sent"], summary["parked"]) == (9, 1)
        assert sorted(e["MessageBody"] for e in entries(stub)) == sorted(lines + lines[1::7])
        assert all(e["DelaySeconds"] == 7 and "k" in e["MessageAttributes"] for e in entries(stub))
        (parked,) = weir.records("local:rejects")
        assert parked["body"] == lines[4]
        assert "Scripted" in reason_of(parked)["error"]

    @pytest.mark.parametrize(
        "spoil",
        [
            lambda results: results[0].update(MD5OfMessageBody="0" * 32),
            lambda results: results[0].update(MD5OfMessageAttributes="0" * 32),
            lambda results: results.pop(0),
        ],
        ids=["body MD5", "attribute MD5", "missing"],
    )
    def test_an_entry_without_a_sound_result_is_sent_again(self, weir, stub, spoil):
        queue = stub.create("q")

        def script(request):
            reply = stub.handle(request)
            if request.action == SEND and len(stub.calls(SEND)) == 1:
                spoil(reply.body["Successful"])
            return reply

        stub.script = script
        assert send(weir, "sqs:q", "--attribute=k=v", input="a\nb\n")["sent"] == 2
        assert sorted(queue.bodies) == ["a", "a", "b"]

    def test_a_fifo_retry_keeps_its_place_and_its_deduplication_id(self, weir, stub):
        queue, lines = stub.create("q.fifo"), numbered(6)
        failure = Reply({"Failed": [{"Id": "0", "Code": "InternalError", "SenderFault": False}]})
        stub.script = lambda r: r.action == SEND and len(stub.calls(SEND)) == 3 and failure
        weir.run("send", "sqs:q.fifo", input=joined(lines))
        assert queue.bodies == lines
        ids = [entry["MessageDeduplicationId"] for entry in entries(stub)]
        assert (len(ids), len(set(ids))) == (7, 6)

    def test_throttling_denial_and_expiry_are_outlasted_with_new_keys(self, weir, stub, tmp_path):
        queue, keys = stub.create("q"), tmp_path / "keys"
        template = "[default]\naws_access_key_id={0}\naws_secret_access_key=hush-{0}\n"
        keys.write_text(template.format("OLD"))
        refusals = [error("ThrottlingException"), error("AccessDenied", 403)]

        def script(request):
            if request.action != SEND or "Credential=NEW/" in request.headers["Authorization"]:
                return None
            if refusals:
                return refusals.pop(0)
            (tmp_path / "new").write_text(template.format("NEW"))
            (tmp_path / "new").replace(keys)
            return error("ExpiredToken")

        stub.script = script
        env = {"AWS_ACCESS_KEY_ID": None, "AWS_SHARED_CREDENTIALS_FILE": keys}
        result = weir.run("send", "sqs:q", "--log-level=debug", input=joined(numbered(5)), env=env)
        assert sorted(queue.bodies) == numbered(5)
        assert len(stub.calls(SEND)) < 20
        assert "hush" not in result.stderr

    @pytest.mark.parametrize("skew", [3600, -3600])
    def test_clock_skew_is_corrected(self, weir, stub, skew):
        queue = stub.create("q")

        def script(request):
            now = time.time() + skew
            earliest, latest = (
                time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now + slack)) for slack in (-300, 300)
            )
            if earliest <= request.headers["X-Amz-Date"] <= latest:
                return None
            return error("SignatureDoesNotMatch", 403, headers={"Date": formatdate(now, False, 1)})

        stub.script = script
        result = weir.run("send", "sqs:q", input="x")
        assert queue.bodies == ["x"]
        assert ("behind" if skew > 0 else "ahead of") in result.stderr

    def test_a_url_needs_no_permission_but_to_send(self, weir, stub):
        queue = stub.create("q")
        stub.script = lambda request: request.action != SEND and error("AccessDenied", 403)
        result = weir.run("send", stub.url_of("q"), input="x")
        assert queue.bodies == ["x"]
        assert "AccessDenied" not in result.stderr

    def test_a_denial_says_what_to_grant(self, weir, stub):
        stub.create("q")
        stub.script = lambda request: request.action == SEND and error("AccessDenied", 403)
        result = weir.run("send", "sqs:q", "--give-up-after=200ms", input="x", status=1)
        assert "grant sqs:SendMessage on q" in result.stderr

    def test_a_missing_queue_is_not_created(self, weir, stub):
        assert "weir queue create sqs:q" in weir.run("send", "sqs:q", input="x", status=1).stderr
        assert not stub.queues


class TestAccount:
    def test_an_unreachable_destination_lists_every_input(self, weir, tmp_path):
        for file in "ab":
            (tmp_path / file).write_text("x\ny\n")
        began = time.monotonic()
        summary = send(weir, "sqs:q", "a", "b", "--give-up-after=1s", status=1)
        assert time.monotonic() - began >= 1
        assert summary["sent"] == 0
        assert summary["not_sent"] == [{"input": file, "lines": "1 to the end"} for file in "ab"]

    @pytest.mark.parametrize("total", [300, 30_000])
    def test_an_outage_lists_exactly_the_lines_not_sent(self, weir, stub, tmp_path, total):
        queue, lines = fail_once_holding(stub, 100), numbered(total)
        (tmp_path / "in").write_text(joined(lines))
        summary = send(weir, "sqs:q", "in", "--give-up-after=1s", status=1)
        unsent = [lines[number - 1] for number in unsent_numbers(summary, total)]
        assert sorted(queue.bodies + unsent) == lines
        assert (summary["sent"], summary["kept"]) == (len(queue.messages), 0)

    def test_unsent_lines_of_a_pipe_are_kept(self, weir, stub):
        queue, lines = fail_once_holding(stub, 100), numbered(300)
        summary = send(weir, "sqs:q", "--give-up-after=1s", input=joined(lines), status=1)
        kept = [record["body"] for record in weir.records("local:rejects")]
        assert sorted(queue.bodies + kept) == lines
        assert sorted(kept) == [lines[n - 1] for n in sorted(unsent_numbers(summary, 300))]
        assert summary["kept"] == len(kept)

    @pytest.mark.parametrize("queue", ["local:q", "sqs:q"])
    def test_sigterm_loses_no_byte_taken_from_a_pipe(self, weir, stub, tmp_path, queue):
        scripted, text = stub.create("q"), joined(numbered(300_000))
        weir.run("queue", "create", "local:q")
        (tmp_path / "in").write_text(text)
        with subprocess.Popen(["cat", tmp_path / "in"], stdout=subprocess.PIPE) as source:
            process = weir.start("send", queue, stdin=source.stdout)
            wait_until(lambda: weir.depth(queue)[0])
            process.terminate()
            process.wait(60)
            unread = source.stdout.read()
        weir.run("queue", "create", "local:rejects")
        held = weir.run("receive", "local:q").stdout + weir.run("receive", "local:rejects").stdout
        found = joined(scripted.bodies).encode() + held + unread
        assert len(found.replace(b"\n", b"")) == len(text.replace("\n", ""))

    def test_sigterm_loses_no_line_of_a_pipe_that_is_being_read(self, weir, tmp_path):
        """The signal must meet a read in progress, which takes many tries."""
        line, output = b"x" * 99 + b"\n", tmp_path / "out"
        for _ in range(100):
            reader, writer = os.pipe()
            with output.open("wb") as file:
                process = weir.start("send", "-", "--json", stdin=reader, stdout=file)
            os.write(writer, line)
            wait_until(lambda: output.stat().st_size)
            process.terminate()
            for _ in range(200):
                os.write(writer, line)
            process.wait(20)
            os.close(writer)
            with os.fdopen(reader, "rb") as rest:
                unread = len(rest.readlines())
            summary = json.loads(output.read_text().splitlines()[-1])
            assert summary["sent"] + summary["kept"] + unread == 201

    def test_a_line_cut_off_by_an_outage_is_not_kept_as_if_whole(self, weir, stub):
        stub.create("q")
        stub.script = lambda request: request.action == SEND and error("ServiceUnavailable", 503)
        process = weir.start("send", "sqs:q", "--give-up-after=200ms", stdin=subprocess.PIPE)
        feed(process, "amount=1000\namount=10")
        assert process.wait(20) == 1
        reasons = {r["body"]: reason_of(r)["error"] for r in weir.records("local:rejects")}
        assert reasons["amount=1000"].startswith("line 1 was not sent")
        assert not reasons["amount=10"].startswith("line 2 was not sent")

    def test_sigterm_ends_with_an_exact_account(self, weir, stub, tmp_path):
        queue, lines = stub.create("q"), numbered(100_000)
        stub.script = lambda request: time.sleep(0.1)
        (tmp_path / "in").write_text(joined(lines))
        process = weir.start("send", "sqs:q", "in", "--json", stdout=subprocess.PIPE)
        wait_until(lambda: queue.messages)
        process.terminate()
        summary = json.loads(process.communicate(timeout=60)[0])
        assert process.returncode == 1
        unsent = [lines[number - 1] for number in unsent_numbers(summary, len(lines))]
        assert sorted(queue.bodies + unsent) == lines

    def test_sigterm_stops_retries_at_the_start(self, weir):
        process = weir.start("send", "sqs:q", "--give-up-after=1h", stdin=subprocess.PIPE)
        process.wait_for_log("trying again")
        process.terminate()
        assert process.wait(20) == 1

    def test_repeated_signals_end_a_wait_for_a_silent_server(self, weir, stub):
        stub.create("q")
        stub.script = lambda request: request.action == SEND and SILENCE
        process = weir.start("send", "sqs:q", "--give-up-after=1h", stdin=subprocess.PIPE)
        feed(process, "x\n")
        wait_until(lambda: stub.calls(SEND))
        wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, 40)
        assert process.returncode == 1
        assert bodies(weir, "local:rejects") == [b"x"]

    def test_reading_stops_while_the_destination_is_down(self, weir, stub, tmp_path):
        fail_once_holding(stub, 1)
        (tmp_path / "in").write_text(("x" * 199 + "\n") * 250_000)
        with (tmp_path / "in").open() as source:
            process = weir.start("send", "sqs:q", stdin=source)
        wait_until(lambda: len(stub.calls(SEND)) > 50)
        position = Path(f"/proc/{process.pid}/fdinfo/0").read_text().split()[1]
        assert int(position) < 20 * MIB


class TestReporting:
    def test_progress_is_shown_on_a_terminal_and_cleared(self, weir):
        with on_terminal(weir, "send", "local:q", stdin=subprocess.PIPE) as terminal:
            feed(terminal.process, joined(numbered(1234)))
            terminal.wait_for("1,234 sent")
            terminal.process.stdin.close()
            terminal.wait_for("sent 1,234 messages to local:q")
            assert "1,234 sent" not in terminal.shown.rpartition("\x1b[K")[2]

    def test_without_a_terminal_there_is_only_a_summary_on_stderr(self, weir):
        result = weir.run("send", "local:q", input="x")
        (line,) = result.stderr.splitlines()
        assert "sent 1 message to local:q" in line
        assert result.stdout == b""

    def test_json_logs_are_one_object_per_line(self, weir, stub, tmp_path):
        stub.create("q", MaximumMessageSize=KIB)
        file = tmp_path / 'odd "name"\n\udcff'
        file.write_text("x" * 2000)
        result = weir.run("send", "sqs:q", file, "--log-format=json", status=1)
        logs = [json.loads(line) for line in result.stderr.splitlines()]
        assert [log["level"] for log in logs] == ["warn", "error"]
        assert all(log.keys() == {"time", "level", "message"} for log in logs)
