"""Presents results as Markdown and as JSON."""

import json
import os
import platform
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from bench.driver.compare import COMPARED_METRICS, CONTENTION_FACTOR, Result, Row, Verdict
from bench.driver.scenario import Figures, Metric
from bench.driver.workspace import Workspace


def heading(workspace: Workspace) -> str:
    lines = [
        "# Benchmark",
        "",
        f"{_machine()}. Figures are medians; CPU is the whole process's, start-up included.",
        f"A peer more than {CONTENTION_FACTOR}x behind the best in CPU and rate is not run again.",
    ]
    if workspace.quick:
        lines.append("This is a quick run: start-up weighs too much for its verdicts to count.")
    return "\n".join([*lines, ""])


def section(result: Result) -> str:
    problems = [f"- {row.contender.name} {row.problem}" for row in result.rows if row.problem]
    verdicts = [f"- {_verdict(verdict)}" for verdict in result.verdicts]
    blocks = [
        f"## {_title(result)}",
        result.scenario.description,
        "\n".join(_table(result)),
        "\n".join(problems + verdicts),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def summary(results: Sequence[Result]) -> str:
    outcomes = Counter(verdict.outcome for result in results for verdict in result.verdicts)
    counts = ", ".join(f"{outcomes[name]} {name}" for name in ("met", "missed", "not judged"))
    lines = ["## Summary", "", f"Targets: {counts}.", ""]
    for result in results:
        missed = [_verdict(verdict) for verdict in result.verdicts if verdict.outcome == "missed"]
        failed = [f"{row.contender.name} **failed**" for row in result.rows if row.failed]
        lines += [f"- {_title(result)}: {line}" for line in failed + missed]
    return "\n".join(lines).rstrip()


def write_json(path: Path, workspace: Workspace, results: Sequence[Result]) -> None:
    document = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": _machine(),
        "quick": workspace.quick,
        "metrics": {metric.name.lower(): metric.value for metric in Metric},
        "scenarios": [_result_json(result) for result in results],
    }
    path.write_text(json.dumps(document, indent=2) + "\n")


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{os.cpu_count()} cores, {next(models, platform.machine())}, Linux {platform.release()}"


def _title(result: Result) -> str:
    return ", ".join(result.scenario.tags)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _table(result: Result) -> list[str]:
    rows = [row for row in result.rows if row.runs]
    if not rows:
        return []
    metrics = list(rows[0].medians)
    lines = [
        _table_line(["", "Runs", *(metric.value for metric in metrics)]),
        _table_line(["---", *["---:"] * (len(metrics) + 1)]),
    ]
    for row in rows:
        figures = (_number(row.medians[metric]) for metric in metrics)
        lines.append(_table_line([row.contender.name, str(len(row.runs)), *figures]))

    ratios = {metric: result.ratio_to_best_peer(result.weir, metric) for metric in COMPARED_METRICS}
    if any(ratios.values()):
        cells = (f"{ratio:.2f}x" if (ratio := ratios.get(metric)) else "" for metric in metrics)
        lines.append(_table_line(["weir / best peer", "", *cells]))
    return lines


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _verdict(verdict: Verdict) -> str:
    target = verdict.target
    side = "at least" if target.metric.higher_is_better else "at most"
    unit = "x the best peer's" if target.relative else ""
    found = "" if verdict.value is None else f" ({_number(verdict.value)})"
    bound = _number(target.bound)
    return f"{target.metric.value} {side} {bound}{unit}: **{verdict.outcome}**{found}"


def _result_json(result: Result) -> dict[str, object]:
    return {
        "tags": result.scenario.tags,
        "description": result.scenario.description,
        "contenders": [_row_json(row) for row in result.rows],
        "targets": [
            {
                "metric": verdict.target.metric.name.lower(),
                "bound": verdict.target.bound,
                "relative": verdict.target.relative,
                "value": verdict.value,
                "outcome": verdict.outcome,
            }
            for verdict in result.verdicts
        ],
    }


def _row_json(row: Row) -> dict[str, object]:
    return {
        "name": row.contender.name,
        "problem": row.problem or None,
        "medians": _figures_json(row.medians),
        "runs": [_figures_json(run) for run in row.runs],
    }


def _figures_json(figures: Figures) -> dict[str, float]:
    return {metric.name.lower(): value for metric, value in figures.items()}
