import json
import subprocess

import pytest
from harness.http_stub import Reply
from harness.program import wait_until
from harness.terminal import on_terminal

COMMANDS = ["send", "receive", "enqueue", "work"] + [
    f"queue {verb}" for verb in ("create", "list", "stats", "purge", "delete")
]


def listed(weir, *arguments, **options):
    return weir.run("queue", "list", *arguments, **options).stdout.decode().splitlines()


def attributes_of(sqs, name):
    url = sqs.get_queue_url(QueueName=name)["QueueUrl"]
    return sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]


class TestCreate:
    @pytest.mark.parametrize("suffix", ["", ".fifo"])
    def test_a_queue_redrives_to_a_dead_queue_of_14_days(self, weir, moto, name, suffix):
        weir.run("queue", "create", f"sqs:{name}{suffix}")
        main, dead = attributes_of(moto, name + suffix), attributes_of(moto, f"{name}-dead{suffix}")
        policy = json.loads(main["RedrivePolicy"])
        assert policy == {"deadLetterTargetArn": dead["QueueArn"], "maxReceiveCount": 1000}
        assert int(dead["MessageRetentionPeriod"]) == 14 * 86_400
        assert [q.get("FifoQueue") == "true" for q in (main, dead)] == [bool(suffix)] * 2

    def test_creating_again_changes_nothing(self, weir, scheme, name):
        queue = f"{scheme}:{name}"
        weir.run("queue", "create", queue)
        weir.run("send", queue, input="x")
        assert "exists" in weir.run("queue", "create", queue).stderr
        assert weir.depth(queue) == (1, 0, 0)

    def test_a_bad_name_among_several_creates_nothing(self, weir):
        weir.run("queue", "create", "local:good", "local:not good", status=2)
        assert listed(weir) == []

    def test_the_longest_name_gets_a_legal_dead_queue(self, weir, stub):
        weir.run("queue", "create", "sqs:" + "n" * 80)
        assert len(stub.queues) == 2
        assert max(map(len, stub.queues)) == 80


class TestListAndStats:
    def test_queues_are_listed_in_order_by_prefix(self, weir, scheme, name):
        prefix = f"{scheme}:{name}"
        weir.run("queue", "create", f"{prefix}b", f"{prefix}a", f"{scheme}:other{name}")
        wanted = [prefix + end for end in ("a", "a-dead", "b", "b-dead")]
        assert listed(weir, prefix) == wanted
        assert [json.loads(line)["queue"] for line in listed(weir, prefix, "--json")] == wanted

    def test_a_list_goes_on_past_a_thousand(self, weir, stub):
        names = [f"q{number:04}" for number in range(2345)]

        def script(request):
            start = int(request.json.get("NextToken", 0))
            end = start + min(request.json.get("MaxResults", 1000), 1000)
            more = {"NextToken": str(end)} if "MaxResults" in request.json and names[end:] else {}
            return Reply({"QueueUrls": [stub.url_of(name) for name in names[start:end]], **more})

        stub.script = script
        assert listed(weir, "sqs:") == [f"sqs:{name}" for name in names]

    def test_stats_tell_visible_in_flight_and_delayed_apart(self, weir, moto, name):
        url = moto.create_queue(QueueName=name, Attributes={"VisibilityTimeout": "600"})["QueueUrl"]
        weir.run("send", url, input="x\n" * 4)
        weir.run("send", url, "--delay=10m", input="x\n" * 2)
        moto.receive_message(QueueUrl=url)
        header, row = weir.run("queue", "stats", f"sqs:{name}").stdout.decode().splitlines()
        assert header.split() == ["QUEUE", "VISIBLE", "IN", "FLIGHT", "DELAYED"]
        assert row.split() == [f"sqs:{name}", "3", "1", "2"]

    def test_stats_go_on_past_a_missing_queue_and_fail(self, weir, scheme, name):
        queue = f"{scheme}:{name}"
        weir.run("queue", "create", queue)
        result = weir.run("queue", "stats", f"{queue}-typo", queue, "--json", status=1)
        assert json.loads(result.stdout)["queue"] == queue
        assert f"{queue}-typo does not exist" in result.stderr


class TestPurgeAndDelete:
    def test_purge_empties_and_delete_removes_only_the_queue(self, weir, scheme, name):
        queue = f"{scheme}:{name}"
        weir.run("queue", "create", queue)
        weir.run("send", queue, input="x\ny\n")
        weir.run("queue", "purge", queue, "--yes")
        assert weir.depth(queue) == (0, 0, 0)
        weir.run("queue", "delete", queue, "--yes")
        assert listed(weir, queue) == [f"{queue}-dead"]

    @pytest.mark.parametrize("verb", ["purge", "delete"])
    def test_without_a_terminal_only_the_flag_consents(self, weir, verb):
        weir.run("send", "local:q", input="x")
        result = weir.run("queue", verb, "local:q", input="y\n", env={"WEIR_YES": "true"}, status=2)
        assert "--yes" in result.stderr
        assert weir.depth("local:q") == (1, 0, 0)

    @pytest.mark.parametrize("verb", ["purge", "delete"])
    @pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 1), ("\n", 1), ("\x04", 1)])
    def test_a_terminal_is_asked_first(self, weir, verb, answer, status):
        weir.run("send", "local:q", input="x\ny\n")
        with on_terminal(weir, "queue", verb, "local:q") as terminal:
            terminal.wait_for(f"{verb} local:q and lose 2 messages?")
            terminal.type(answer)
            assert terminal.process.wait(20) == status
        assert weir.run("receive", "local:q", status=None).stdout == (b"x\ny\n" if status else b"")

    @pytest.mark.parametrize("verb", ["purge", "delete"])
    def test_a_missing_queue_fails(self, weir, scheme, name, verb):
        result = weir.run("queue", verb, f"{scheme}:{name}", "--yes", status=1)
        assert "does not exist" in result.stderr

    def test_a_local_queue_in_use_can_be_purged_but_not_deleted(self, weir):
        weir.run("queue", "create", "local:q")
        sender = weir.start("send", "local:q", stdin=subprocess.PIPE, bufsize=0)
        sender.stdin.write(b"before\n")
        wait_until(lambda: weir.depth("local:q")[0])
        assert "in use" in weir.run("queue", "delete", "local:q", "--yes", status=1).stderr
        weir.run("queue", "purge", "local:q", "--yes")
        sender.communicate(b"after\n", timeout=20)
        assert weir.run("receive", "local:q").stdout == b"after\n"
        weir.run("queue", "delete", "local:q", "--yes")


class TestUsage:
    @pytest.mark.parametrize("command", ["", "queue", *COMMANDS])
    def test_help_has_an_example(self, weir, command):
        text = weir.run(*command.split(), "--help").stdout.decode()
        assert f"weir {command}" in text.partition("Example")[2]

    @pytest.mark.parametrize(
        "line",
        [
            "",
            "queue",
            "send",
            "send local:q --nonsense",
            "send local:q --delay",
            "send local:q --delay soon",
            "send local:q --delay=-1s",
            "send local:q --log-level loud",
            "send local:q --config missing.toml",
            "send local:",
            "send local:../q",
            "send local:..",
            "send kafka:q",
            "receive local:a local:b",
            "receive local:q --count 0",
            "receive -",
            "queue list orders",
            "queue purge local:a local:b --yes",
        ],
    )
    def test_bad_usage_exits_2_and_touches_nothing(self, weir, tmp_path, line):
        result = weir.run(*line.split(), input="x", status=2)
        assert result.stderr
        assert result.stdout == b""
        assert not (tmp_path / "data").exists()

    @pytest.mark.parametrize(
        ("line", "suggestion"),
        [
            ("recieve local:q", "'receive'"),
            ("queue stat local:q", "'queue stats'"),
            ("purge local:q", "'queue purge'"),
            ("delete local:q", "'queue delete'"),
            ("send local:q --dealy 1s", "delay"),
            ("send orders", "sqs:orders"),
        ],
    )
    def test_a_slip_gets_a_suggestion(self, weir, line, suggestion):
        assert suggestion in weir.run(*line.split(), status=2).stderr


class TestSettings:
    def test_a_bare_name_works_once_the_file_defines_it(self, weir, tmp_path):
        (tmp_path / "weir.toml").write_text('[queues.orders]\nurl = "local:real"\n')
        weir.run("send", "orders", input="x")
        weir.run("send", "ordres", input="x", status=2)
        assert listed(weir) == ["local:real"]

    def test_flags_beat_variables_which_beat_the_file(self, weir, tmp_path):
        (tmp_path / "weir.toml").write_text('[send]\nattribute = ["file=1"]\n')
        env = {"WEIR_ATTRIBUTE": "variable=1"}
        weir.run("send", "local:q", input="x")
        weir.run("send", "local:q", input="x", env=env)
        weir.run("send", "local:q", "--attribute=flag=1", input="x", env=env)
        names = [list(record["attributes"]) for record in weir.records("local:q")]
        assert names == [["file"], ["variable"], ["flag"]]

    @pytest.mark.parametrize(
        ("flags", "env", "folder"),
        [
            (["--data-dir=flag"], {"WEIR_DATA_DIR": "variable"}, "flag"),
            (["--config=etc/w.toml"], {"WEIR_DATA_DIR": "variable"}, "variable"),
            (["--config=etc/w.toml"], {}, "etc/beside"),
            ([], {"WEIR_CONFIG": "etc/w.toml"}, "etc/beside"),
            ([], {}, ".local/state/weir"),
        ],
    )
    def test_the_data_folder_follows_the_same_order(self, weir, tmp_path, flags, env, folder):
        (tmp_path / "etc").mkdir()
        (tmp_path / "etc/w.toml").write_text('data-dir = "beside"\n')
        weir.run("send", "local:q", *flags, input="x", env={"WEIR_DATA_DIR": None, **env})
        assert list(tmp_path.rglob("queue.db")) == [tmp_path / folder / "queues/q/queue.db"]

    @pytest.mark.parametrize(
        ("text", "place", "hint"),
        [
            ('\nlog_levle = "info"', "weir.toml:2", "log_level"),
            ('[send]\n\ndealy = "1s"', "weir.toml:3", "delay"),
            ("[work]\nconcurency = 2", "weir.toml:2", "concurrency"),
            ("[sned]", "weir.toml:1", "[send]"),
            ('[send]\ndelay = "soon"', "weir.toml:2", "soon"),
            ("[send]\ndelay = 5s", "weir.toml:2", "quotes"),
        ],
    )
    def test_a_mistake_in_the_file_is_located(self, weir, tmp_path, text, place, hint):
        (tmp_path / "weir.toml").write_text(text)
        message = weir.run("send", "local:q", status=2).stderr
        assert place in message
        assert hint in message

    def test_a_bad_variable_is_named(self, weir):
        result = weir.run("send", "local:q", env={"WEIR_DELAY": "soon"}, status=2)
        assert "WEIR_DELAY" in result.stderr
