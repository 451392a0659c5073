import json
import random
import resource
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress

import pytest
from harness.lines import joined, numbered, unsent_numbers

MIB = 1024 * 1024


@pytest.fixture
def database(tmp_path):
    """The file of local:q."""
    return tmp_path / "data/queues/q/queue.db"


def sql(database, statement):
    with closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def take(weir, queue="local:q", **options):
    return weir.run("receive", queue, "--delete", **options).stdout.decode().splitlines()


def disk_use(database):
    return sum(file.stat().st_size for file in database.parent.iterdir())


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def pour(pipe, text):
    """Leaves the pipe open, so that its reader never finishes."""
    with suppress(BrokenPipeError):
        pipe.write(text.encode())


@pytest.mark.parametrize("seed", range(3))
def test_killing_a_sender_loses_no_accepted_message(weir, database, seed):
    chance, expected = random.Random(seed), []
    weir.run("queue", "create", "local:q")
    for turn in range(5):
        lines = numbered(40_000, f"killed{turn}", width=60)
        victim = weir.start("send", "local:q", stdin=subprocess.PIPE, bufsize=0)
        writer = threading.Thread(target=pour, args=(victim.stdin, joined(lines)))
        writer.start()
        confirmed = numbered(50, f"confirmed{turn}")
        weir.run("send", "local:q", input=joined(confirmed))
        seen = weir.depth("local:q")[0]
        time.sleep(chance.uniform(0, 0.05))
        victim.kill()
        victim.wait()
        writer.join()
        stored = weir.depth("local:q")[0]
        assert stored >= seen
        expected += confirmed + lines[: stored - len(expected) - len(confirmed)]
    assert sql(database, "PRAGMA integrity_check") == [("ok",)]
    assert sorted(take(weir)) == sorted(expected)


@pytest.mark.parametrize("seed", range(3))
def test_killing_a_consumer_loses_no_message(weir, database, seed):
    chance, lines, printed = random.Random(seed), numbered(60_000, width=60), []
    weir.run("send", "local:q", input=joined(lines))
    for _ in range(6):
        victim = weir.start("receive", "local:q", "--delete", stdout=subprocess.PIPE)
        output = victim.stdout.read(chance.randrange(1, 400_000))
        time.sleep(chance.uniform(0, 0.01))
        victim.kill()
        printed += (output + victim.stdout.read()).decode().split("\n")[:-1]
        victim.wait()
    # Stands in for waiting until the dead consumers' leases run out.
    sql(database, "UPDATE states SET visible_at = 1 WHERE visible_at > 0")
    assert sorted({*printed, *take(weir)}) == lines
    assert weir.depth("local:q") == (0, 0, 0)


def test_a_kill_during_creation_leaves_a_usable_queue(weir):
    chance = random.Random(1)
    for turn in range(15):
        victim = weir.start("send", f"local:q{turn}", stdin=subprocess.PIPE)
        time.sleep(chance.uniform(0, 0.03))
        victim.kill()
        weir.run("send", f"local:q{turn}", input="x")
        assert take(weir, f"local:q{turn}") == ["x"]


def test_processes_racing_to_create_a_queue_all_succeed(weir, tmp_path):
    (tmp_path / "in").write_text("x\n")
    for turn in range(8):
        env = {"WEIR_DATA_DIR": tmp_path / f"new{turn}/data"}
        racers = [weir.start("send", "local:q", "in", env=env) for _ in range(8)]
        assert [racer.log for racer in racers if racer.wait(60) != 0] == []
        assert take(weir, env=env) == ["x"] * 8


def test_concurrent_senders_and_consumers_pass_each_message_once(weir, tmp_path):
    weir.run("queue", "create", "local:q")
    lines, processes = [], []
    for number in range(4):
        own = numbered(10_000, f"sender{number}")
        lines += own
        (tmp_path / f"in{number}").write_text(joined(own))
    weir.run("send", "local:q", "in0")
    for number in range(1, 4):
        processes.append(weir.start("send", "local:q", f"in{number}"))
        with (tmp_path / f"out{number}").open("wb") as output:
            processes.append(weir.start("receive", "local:q", "--delete", stdout=output))
    assert [process.log for process in processes if process.wait(90) != 0] == []
    printed = [line for file in tmp_path.glob("out*") for line in file.read_text().splitlines()]
    assert sorted(printed + take(weir)) == lines


@pytest.mark.parametrize("flags", [[], ["--delete"]])
@pytest.mark.parametrize("queue", ["q", "q.fifo"])
def test_a_damaged_message_is_set_aside_and_reported(weir, tmp_path, queue, flags):
    weir.run("send", f"local:{queue}", input="first\nthe victim\nlast\n")
    file = tmp_path / "data/queues" / queue / "queue.db"
    sql(file, "PRAGMA wal_checkpoint(TRUNCATE)")
    file.write_bytes(file.read_bytes().replace(b"the victim", b"the vistim"))
    result = weir.run("receive", f"local:{queue}", *flags, status=1)
    assert result.stdout == b"first\nlast\n"
    assert "damaged" in result.stderr
    stats = weir.run("queue", "stats", f"local:{queue}", "--json").stdout
    assert json.loads(stats)["damaged"] == 1


@pytest.mark.parametrize(
    "command", ["send", "receive --delete", "queue stats", "queue create", "queue purge --yes"]
)
def test_a_newer_format_is_refused_untouched(weir, database, command):
    weir.run("send", "local:q", input="x")
    sql(database, "PRAGMA user_version = 99")
    before = database.read_bytes()
    result = weir.run(*command.split(), "local:q", status=1)
    assert "version 99" in result.stderr
    assert database.read_bytes() == before


def test_a_file_that_is_not_a_database_is_named_and_kept(weir, database):
    weir.run("send", "local:q", input="x")
    sql(database, "PRAGMA wal_checkpoint(TRUNCATE)")
    spoiled = b"?" * 100 + database.read_bytes()[100:]
    database.write_bytes(spoiled)
    assert str(database) in weir.run("receive", "local:q", status=1).stderr
    assert database.read_bytes() == spoiled


def test_disk_space_is_reused_and_given_back_by_a_purge(weir, database):
    text, sizes = joined(numbered(5000, width=1000)), []
    for _ in range(5):
        weir.run("send", "local:q", input=text)
        sizes.append(disk_use(database))
        assert len(take(weir)) == 5000
    assert sizes[-1] < 1.5 * sizes[0]
    weir.run("queue", "purge", "local:q", "--yes")
    assert disk_use(database) < MIB


def test_a_full_disk_is_a_clear_error_that_loses_nothing_accepted(weir, tmp_path):
    lines = numbered(40_000, width=200)
    (tmp_path / "in").write_text(joined(lines))
    arguments = ["send", "local:q", "in", "--json", "--give-up-after=500ms"]
    result = weir.run(*arguments, status=1, preexec_fn=file_size_limit(3 * MIB))
    assert any(cause in result.stderr for cause in ("full", "too large", "No space"))
    summary, stored = json.loads(result.stdout), take(weir)
    assert summary["sent"] == len(stored) > 0
    assert sorted(stored + [lines[n - 1] for n in unsent_numbers(summary, len(lines))]) == lines


def test_queues_are_private_to_their_user(weir, database):
    weir.run("send", "local:q", input="x", umask=0)
    assert database.parent.stat().st_mode & 0o077 == 0
