"""Measures weir and its peers side by side, and prints the results as Markdown.

Exits 1 if a run failed or miscounted. A missed target is marked in the report but is not an
error, because timings on a busy machine are noisy.
"""

import argparse
import signal
import sys
from pathlib import Path

from bench.driver import report
from bench.driver.compare import Result, compare
from bench.driver.peers import PEER_NAMES
from bench.driver.scenario import Scenario
from bench.driver.workspace import OUTPUT, ROOT, Workspace, scratch_directory
from bench.suites import SUITES


def comma_list(text: str) -> frozenset[str]:
    return frozenset(text.split(","))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--quick", action="store_true", help="a tenth of the messages and one run")
    add("--runs", type=int, metavar="N", help="runs to take the median of (default: 3)")
    add(
        "--only",
        type=comma_list,
        default=frozenset(),
        metavar="TAGS",
        help="the scenarios with all these words in their heading, such as tls,20ms,small",
    )
    add(
        "--peers",
        type=comma_list,
        default=frozenset(PEER_NAMES),
        metavar="NAMES",
        help=f"none, or some of {','.join(PEER_NAMES)} (default: all)",
    )
    add("--pilot", action="store_true", help="also run peers at other concurrencies")
    add(
        "--build-dir",
        type=Path,
        default=ROOT / "build" / "release",
        metavar="DIR",
        help="where weir was built (default: build/release)",
    )
    arguments = parser.parse_args()

    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suite: {', '.join(sorted(unknown))}")
    if unknown := arguments.peers - {"none", *PEER_NAMES}:
        parser.error(f"unknown peer: {', '.join(sorted(unknown))}")
    if arguments.runs is None:
        arguments.runs = 1 if arguments.quick else 3
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    return arguments


def select(workspace: Workspace, suites: list[str], tags: frozenset[str]) -> list[Scenario]:
    return [
        scenario
        for suite in suites or SUITES
        for scenario in SUITES[suite](workspace)
        if tags <= set(scenario.tags)
    ]


def main() -> int:
    arguments = parse_arguments()
    # Unwinding stops the servers and removes the scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    results: list[Result] = []
    with scratch_directory(OUTPUT) as scratch:
        workspace = Workspace(
            build=arguments.build_dir.resolve(),
            scratch=scratch,
            peers=arguments.peers,
            quick=arguments.quick,
            pilot=arguments.pilot,
        )
        scenarios = select(workspace, arguments.suites, arguments.only)
        if not scenarios:
            print(f"no scenario has all of: {', '.join(sorted(arguments.only))}", file=sys.stderr)
            return 2
        print(report.heading(workspace), flush=True)
        for scenario in scenarios:
            results.append(compare(scenario, arguments.runs))
            print(report.section(results[-1]), flush=True)
            report.write_json(OUTPUT / "results.json", workspace, results)

    print(report.summary(results))
    return 1 if any(result.failed for result in results) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
