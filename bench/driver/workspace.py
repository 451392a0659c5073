"""Where a benchmark run finds its programs and keeps its files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = ROOT / "build" / "bench"


@dataclass(frozen=True)
class Workspace:
    build: Path
    scratch: Path  # On the real disk, so that syncs cost what they cost; removed after the run.
    peers: frozenset[str]
    quick: bool
    pilot: bool

    @property
    def weir(self) -> Path:
        return self.build / "weir"

    @property
    def weir_jobs(self) -> Path:
        return self.build / "bench" / "weir-jobs"

    @property
    def sqs_counter(self) -> Path:
        return self.build / "bench" / "sqs-counter"

    def scaled(self, count: int) -> int:
        return count // 10 if self.quick else count

    def concurrencies(self, *tuned: int) -> list[int]:
        """The concurrencies at which to run a peer."""
        if not self.pilot:
            return list(tuned)
        return sorted({max(1, min(tuned) // 2), *tuned, max(tuned) * 2})


@contextmanager
def scratch_directory(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=parent) as path:
        yield Path(path)
