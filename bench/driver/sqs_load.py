"""Moves a load of messages through the SQS endpoint, with weir or with a peer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bench.driver.endpoint import Endpoint, Network, sqs_endpoint
from bench.driver.figures import per_message
from bench.driver.inputs import Lines
from bench.driver.peers import command_of
from bench.driver.process import Command, measure
from bench.driver.scenario import Contender, Figures, Metric
from bench.driver.workspace import Workspace

ADDRESS = "sqs:q"

Direction = Literal["send", "consume"]

# Each peer's calls in flight, by body size and latency in ms. Where there are two, the first is the
# cheapest and the second the fastest. Check them with --pilot.
PEER_CONCURRENCY: Mapping[tuple[str, int], Mapping[str, list[int]]] = {
    ("small", 0): {"aws-cpp": [16], "aws-go": [16], "node-sqs": [16]},
    ("small", 20): {"aws-cpp": [256], "aws-go": [256, 512], "node-sqs": [128]},
    ("large", 0): {"aws-cpp": [8], "aws-go": [16], "node-sqs": [4]},
    ("large", 20): {"aws-cpp": [64], "aws-go": [64], "node-sqs": [32]},
}


@dataclass(frozen=True)
class SqsLoad:
    workspace: Workspace
    network: Network
    direction: Direction
    lines: Lines
    count: int

    def weir(self, command: Callable[[], Command]) -> Contender:
        return Contender("weir", lambda: self._run(lambda _: command()))

    def peers(self, size: str) -> list[Contender]:
        return [
            Contender(f"{peer}, {concurrency} at once", partial(self._run_peer, peer, concurrency))
            for peer, tuned in PEER_CONCURRENCY[size, self.network.delay_ms].items()
            if peer in self.workspace.peers
            for concurrency in self.workspace.concurrencies(*tuned)
        ]

    def _run_peer(self, peer: str, concurrency: int) -> Figures:
        program = [*command_of(peer), self.direction]
        path = self.lines.path(self.workspace.scratch)
        return self._run(lambda sqs: [*program, sqs.queue_url, path, self.count, concurrency])

    def _run(self, command: Callable[[Endpoint], Command]) -> Figures:
        waiting = self.count if self.direction == "consume" else 0
        bodies = self.lines.path(self.workspace.scratch)
        with sqs_endpoint(self.workspace, self.network, bodies, waiting) as endpoint:
            idle = endpoint.stats()
            usage = measure(command(endpoint), endpoint.environment)
            stats = endpoint.stats()
        stats.check(sent=self.count - waiting, consumed=waiting)

        # From the first message to the last reply, so that a slow start-up does not count.
        seconds = stats.last_message_time - stats.first_message_time + self.network.delay_ms / 1e3
        return per_message(self.count, usage) | {
            Metric.RATE: self.count / seconds,
            Metric.BILLED: stats.billed_requests / self.count,
            Metric.ENDPOINT_CPU: (stats.cpu_seconds - idle.cpu_seconds) / self.count * 1e6,
        }
