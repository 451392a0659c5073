"""`weir send` and `weir receive --delete` against the AWS SDKs."""

import itertools
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench.driver import inputs
from bench.driver.endpoint import Endpoint, Network, sqs_endpoint
from bench.driver.figures import percentiles
from bench.driver.process import Command, Process
from bench.driver.scenario import Contender, Figures, Metric, Scenario, Target
from bench.driver.sqs_load import ADDRESS, Direction, SqsLoad
from bench.driver.workspace import Workspace


@dataclass(frozen=True)
class Size:
    name: str
    description: str
    lines: inputs.Lines
    count: int


SMALL = Size("small", "200 bytes", inputs.bodies(200, count=10_000), count=200_000)
LARGE = Size("large", "20 KB", inputs.bodies(20_000, count=100), count=10_000)
NETWORKS = [Network(tls, delay_ms) for tls in (True, False) for delay_ms in (20, 0)]
DIRECTIONS: tuple[Direction, ...] = ("send", "consume")

LONE_LINES = inputs.bodies(200, count=20)
LONE_GAP_SECONDS = 0.05
LONE_TIMEOUT_SECONDS = 10


def scenarios(workspace: Workspace) -> Iterator[Scenario]:
    for size, network, direction in itertools.product((SMALL, LARGE), NETWORKS, DIRECTIONS):
        yield _under_load(workspace, size, network, direction)
    for tls in (True, False):
        yield _lone_line(workspace, Network(tls, delay_ms=0))


def _under_load(
    workspace: Workspace, size: Size, network: Network, direction: Direction
) -> Scenario:
    count = workspace.scaled(size.count)
    load = SqsLoad(workspace, network, direction, size.lines, count)

    def command() -> Command:
        if direction == "send":
            return [workspace.weir, "send", ADDRESS, *size.lines.paths(workspace.scratch, count)]
        return [workspace.weir, "receive", ADDRESS, "--delete", "--count", count]

    verb = "Send" if direction == "send" else "Receive and delete"
    return Scenario(
        tags=("sqs", direction, size.name, *network.tags),
        description=f"{verb} {count:,} messages of about {size.description}.",
        weir=load.weir(command),
        peers=load.peers(size.name),
        targets=_targets(size, network, direction),
    )


def _targets(size: Size, network: Network, direction: Direction) -> list[Target]:
    if size is LARGE:
        return [Target(Metric.CPU, 1, relative=True), Target(Metric.RSS, 128)]
    return [
        Target(Metric.CPU, 1 / 3, relative=True),
        *([Target(Metric.RATE, 2, relative=True)] if network.delay_ms else []),
        Target(Metric.RSS, 48),
        Target(Metric.BILLED, 0.11 if direction == "send" else 0.22),
    ]


def _lone_line(workspace: Workspace, network: Network) -> Scenario:
    def run() -> Figures:
        path = LONE_LINES.path(workspace.scratch)
        command: Command = [workspace.weir, "send", ADDRESS]
        with (
            sqs_endpoint(workspace, network, path) as endpoint,
            Process(command, endpoint.environment, stdin=subprocess.PIPE) as sender,
        ):
            lines = path.read_bytes().splitlines(keepends=True)
            waits = [_time_to_arrive(line, sender, endpoint) for line in lines]
            sender.wait()
            endpoint.stats().check(sent=len(lines))
        return percentiles(waits[1:])  # The first line also waits for the program to start.

    return Scenario(
        tags=("sqs", "lone", *network.tags),
        description="From writing one line to an idle `weir send` until the endpoint has it.",
        weir=Contender("weir", run),
        targets=[Target(Metric.P50, 10)],
    )


def _time_to_arrive(line: bytes, sender: Process, endpoint: Endpoint) -> float:
    sent_before = endpoint.stats().sent
    written = time.time()
    sender.write(line)
    while time.time() < written + LONE_TIMEOUT_SECONDS:
        # The endpoint notes the arrival itself, so asking late costs no precision.
        time.sleep(LONE_GAP_SECONDS)
        if (stats := endpoint.stats()).sent > sent_before:
            return stats.last_message_time - written
    raise sender.failure(f"did not send a line within {LONE_TIMEOUT_SECONDS} s")
