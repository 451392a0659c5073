"""One module per suite. To add one, write its `scenarios` function and list it here."""

from collections.abc import Callable, Iterable

from bench.driver.scenario import Scenario
from bench.driver.workspace import Workspace
from bench.suites import jobs, local, sqs

SUITES: dict[str, Callable[[Workspace], Iterable[Scenario]]] = {
    "sqs": sqs.scenarios,
    "local": local.scenarios,
    "jobs": jobs.scenarios,
}
