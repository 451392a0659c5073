"""Turns raw measurements into the figures of a run."""

import statistics

from bench.driver.process import Usage
from bench.driver.scenario import Figures, Metric


def per_message(count: int, *steps: Usage, server_cpu_seconds: float = 0) -> Figures:
    """For `count` messages that went through each of `steps` in turn, start-up included."""
    cpu_seconds = server_cpu_seconds + sum(step.cpu_seconds for step in steps)
    return {
        Metric.CPU: cpu_seconds / count * 1e6,
        Metric.RATE: count / sum(step.wall_seconds for step in steps),
        Metric.RSS: max(step.peak_rss_mib for step in steps),
    }


def percentiles(seconds: list[float]) -> Figures:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {Metric.P50: cuts[49] * 1e3, Metric.P99: cuts[98] * 1e3}
