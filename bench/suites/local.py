"""The embedded queue, fully durable: its cost when empty and when deep, and `weir work`."""

from collections.abc import Iterator
from functools import cache, partial

from bench.driver import inputs
from bench.driver.figures import per_message
from bench.driver.local_queue import ADDRESS, LocalQueue, empty_queue
from bench.driver.process import Command, Usage, measure
from bench.driver.scenario import Contender, Figures, Metric, Scenario, Target
from bench.driver.workspace import Workspace

SMALL_LINES = inputs.bodies(200, count=10_000)
SMALL_COUNT = 300_000
SMALL_TARGETS = (Target(Metric.CPU, 15), Target(Metric.RSS, 48))
BACKLOG = 10_000_000
NO_SLOWER = 0.9  # Leaves a tenth for noise.

# Several times the memory target, so that holding the input in memory would show.
LONG_LINES_BYTES = 320_000_000

COMMANDS = 3000
COMMANDS_AT_ONCE = 4


def scenarios(workspace: Workspace) -> Iterator[Scenario]:
    yield _empty(workspace)
    yield _deep(workspace)
    yield _long_lines(workspace, megabytes=1)
    yield _long_lines(workspace, megabytes=8)
    yield _work(workspace)


def _empty(workspace: Workspace) -> Scenario:
    count = workspace.scaled(SMALL_COUNT)
    return Scenario(
        tags=("local", "empty", "small"),
        description=f"Send, then receive and delete, {count:,} messages of about 200 bytes.",
        weir=Contender("weir", partial(_through_empty_queue, workspace, SMALL_LINES, count)),
        targets=SMALL_TARGETS,
    )


def _deep(workspace: Workspace) -> Scenario:
    count, backlog = workspace.scaled(SMALL_COUNT), workspace.scaled(BACKLOG)

    @cache
    def deep_queue() -> LocalQueue:
        # Filled once: each run takes out as many messages as it puts in.
        queue = LocalQueue(workspace.weir, workspace.scratch / "deep")
        queue.directory.mkdir()
        _send(workspace, queue, SMALL_LINES, backlog)
        return queue

    def run() -> Figures:
        return _round_trip(workspace, deep_queue(), SMALL_LINES, count, backlog)

    on_empty_queue = partial(_through_empty_queue, workspace, SMALL_LINES, count)
    return Scenario(
        tags=("local", "deep", "small"),
        description=f"Send, then receive and delete, {count:,} messages with {backlog:,} waiting.",
        weir=Contender("weir", run),
        peers=[Contender("weir, empty queue", on_empty_queue)],
        targets=[*SMALL_TARGETS, Target(Metric.RATE, NO_SLOWER, relative=True)],
    )


def _long_lines(workspace: Workspace, megabytes: int) -> Scenario:
    size = megabytes * 1_000_000
    lines = inputs.exact_bodies(size, count=4)
    count = workspace.scaled(LONG_LINES_BYTES) // size
    return Scenario(
        tags=("local", "empty", f"{megabytes}mb"),
        description=f"Send, then receive and delete, {count:,} messages of {megabytes} MB.",
        weir=Contender("weir", partial(_through_empty_queue, workspace, lines, count)),
        targets=[Target(Metric.RSS, 128)],
    )


def _work(workspace: Workspace) -> Scenario:
    count = workspace.scaled(COMMANDS)
    lines = inputs.bodies(200, count)

    def run_weir() -> Figures:
        with empty_queue(workspace) as queue:
            _send(workspace, queue, lines, count)
            queue.check_depth(count)
            command: Command = [workspace.weir, "work", ADDRESS, "--drain", "--", "true"]
            usage = measure(command, queue.environment)
            queue.check_depth(0)
        return per_message(count, usage)

    def run_xargs(concurrency: int) -> Figures:
        source = f"--arg-file={lines.path(workspace.scratch)}"
        usage = measure(["xargs", source, "--delimiter=\\n", "-n1", f"-P{concurrency}", "true"])
        return per_message(count, usage)

    return Scenario(
        tags=("local", "work"),
        description=f"Run `true` for each of {count:,} messages; CPU includes those processes.",
        weir=Contender("weir", run_weir),
        peers=[
            Contender(f"xargs -P{concurrency}", partial(run_xargs, concurrency))
            for concurrency in workspace.concurrencies(COMMANDS_AT_ONCE)
        ],
    )


def _through_empty_queue(workspace: Workspace, lines: inputs.Lines, count: int) -> Figures:
    with empty_queue(workspace) as queue:
        return _round_trip(workspace, queue, lines, count, backlog=0)


def _round_trip(
    workspace: Workspace, queue: LocalQueue, lines: inputs.Lines, count: int, backlog: int
) -> Figures:
    sending = _send(workspace, queue, lines, count)
    queue.check_depth(backlog + count)
    command: Command = [workspace.weir, "receive", ADDRESS, "--delete", "--count", count]
    receiving = measure(command, queue.environment)
    queue.check_depth(backlog)
    return per_message(count, sending, receiving)


def _send(workspace: Workspace, queue: LocalQueue, lines: inputs.Lines, count: int) -> Usage:
    files = lines.paths(workspace.scratch, count)
    return measure([workspace.weir, "send", ADDRESS, *files], queue.environment)
