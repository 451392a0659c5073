"""Runs the contenders of a scenario in turn and judges weir's medians."""

import statistics
from dataclasses import dataclass, field
from json import JSONDecodeError

from bench.driver.scenario import (
    Contender,
    Figures,
    Metric,
    RunError,
    Scenario,
    Target,
    UnavailableError,
)

COMPARED_METRICS = (Metric.CPU, Metric.RATE, Metric.P50)

# Slow peers would take most of the time without changing a verdict, so a peer that trails the best
# one by more than this factor in every compared metric is not run again.
CONTENTION_FACTOR = 1.3


@dataclass
class Row:
    contender: Contender
    runs: list[Figures] = field(default_factory=list)
    problem: str = ""  # Why there are no runs.
    failed: bool = False

    def run_once(self) -> None:
        try:
            self.runs.append(self.contender.run())
        except UnavailableError as error:
            self.problem = f"not run: {error}"
        except (RunError, OSError, JSONDecodeError) as error:
            self.problem = f"failed: {error}"
            self.failed = True
            self.runs.clear()

    @property
    def medians(self) -> Figures:
        metrics = self.runs[0] if self.runs else {}
        return {metric: statistics.median(run[metric] for run in self.runs) for metric in metrics}


@dataclass(frozen=True)
class Verdict:
    target: Target
    value: float | None  # None if weir, or every peer that it is compared with, has no figure.

    @property
    def outcome(self) -> str:
        if self.value is None:
            return "not judged"
        if self.target.metric.higher_is_better:
            return "met" if self.value >= self.target.bound else "missed"
        return "met" if self.value <= self.target.bound else "missed"


@dataclass(frozen=True)
class Result:
    scenario: Scenario
    weir: Row
    peers: list[Row]

    @property
    def rows(self) -> list[Row]:
        return [self.weir, *self.peers]

    @property
    def failed(self) -> bool:
        return any(row.failed for row in self.rows)

    @property
    def verdicts(self) -> list[Verdict]:
        return [Verdict(target, self._judged_value(target)) for target in self.scenario.targets]

    def ratio_to_best_peer(self, row: Row, metric: Metric) -> float | None:
        values = [peer.medians[metric] for peer in self.peers if metric in peer.medians]
        if not values or metric not in row.medians:
            return None
        return row.medians[metric] / (max(values) if metric.higher_is_better else min(values))

    def is_in_contention(self, peer: Row) -> bool:
        ratios = (self.ratio_to_best_peer(peer, metric) for metric in COMPARED_METRICS)
        return any(max(ratio, 1 / ratio) <= CONTENTION_FACTOR for ratio in ratios if ratio)

    def _judged_value(self, target: Target) -> float | None:
        if target.relative:
            return self.ratio_to_best_peer(self.weir, target.metric)
        return self.weir.medians.get(target.metric)


def compare(scenario: Scenario, runs: int) -> Result:
    """Takes turns, so that a change in the machine's load falls on all contenders alike."""
    result = Result(scenario, Row(scenario.weir), [Row(peer) for peer in scenario.peers])
    running = result.rows
    for _ in range(runs):
        for row in running:
            if not row.problem:
                row.run_once()
        running = [result.weir, *filter(result.is_in_contention, result.peers)]
    return result
