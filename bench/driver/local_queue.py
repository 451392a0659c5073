"""A `local:` queue in a data directory of its own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.driver.process import Environment, output_of
from bench.driver.scenario import expect
from bench.driver.workspace import Workspace, scratch_directory

ADDRESS = "local:q"


@dataclass(frozen=True)
class LocalQueue:
    weir: Path
    directory: Path

    @property
    def environment(self) -> Environment:
        return {"WEIR_DATA_DIR": str(self.directory)}

    def check_depth(self, visible: int) -> None:
        command = [str(self.weir), "queue", "stats", ADDRESS, "--json"]
        stats = json.loads(output_of(command, self.environment))
        expect("messages waiting", stats["visible"], visible)
        expect("messages in flight or delayed", stats["in_flight"] + stats["delayed"], 0)


@contextmanager
def empty_queue(workspace: Workspace) -> Iterator[LocalQueue]:
    with scratch_directory(workspace.scratch) as directory:
        yield LocalQueue(workspace.weir, directory)
