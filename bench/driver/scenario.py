"""The words in which a suite says what to measure and what weir should reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum


class RunError(Exception):
    """A program failed, or did not do exactly the work that it was given."""


class UnavailableError(Exception):
    """A peer cannot be installed here."""


class Metric(Enum):
    """A column of the report; the value is its heading."""

    CPU = "CPU µs/msg"
    RATE = "msg/s"
    RSS = "Peak MiB"
    BILLED = "Billed/msg"
    ENDPOINT_CPU = "Endpoint µs/msg"
    P50 = "Median ms"
    P99 = "p99 ms"

    @property
    def higher_is_better(self) -> bool:
        return self is Metric.RATE


Figures = dict[Metric, float]


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[], Figures]  # One checked run; raises RunError or UnavailableError.


@dataclass(frozen=True)
class Target:
    """The worst acceptable value of a metric, or of its ratio to the best peer's if `relative`."""

    metric: Metric
    bound: float
    relative: bool = False


@dataclass(frozen=True)
class Scenario:
    """One table of the report. Building it is free: all set-up waits for a contender's run."""

    tags: tuple[str, ...]  # The heading, and what --only selects by.
    description: str
    weir: Contender
    peers: Sequence[Contender] = ()
    targets: Sequence[Target] = ()


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise RunError(f"{what}: expected {expected}, found {actual}")
