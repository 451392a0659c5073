"""Makes the input files: varied lines that are the same on every run."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

WORDS = ("order", "invoice", "cart", "search", "account", "refund", "stock", "eu-west", "retry")
JOB_ARGUMENT_BYTES = 200


@dataclass(frozen=True)
class Lines:
    """A file of `count` lines. Longer runs go through it several times."""

    name: str
    count: int
    make_line: Callable[[random.Random, int], str]

    def path(self, directory: Path) -> Path:
        return _write(self, directory)

    def paths(self, directory: Path, total: int) -> list[Path]:
        """The file, repeated so as to give `total` lines."""
        assert total % self.count == 0
        return [self.path(directory)] * (total // self.count)


def bodies(size: int, count: int) -> Lines:
    """JSON and log lines in turn, each within a tenth of `size` bytes."""

    def make_line(rng: random.Random, number: int) -> str:
        return _body(rng, number, rng.randint(size * 9 // 10, size * 11 // 10))

    return Lines(f"bodies-{size}-{count}", count, make_line)


def exact_bodies(size: int, count: int) -> Lines:
    """For lines near a size limit, and too long to make up field by field."""

    def make_line(rng: random.Random, number: int) -> str:
        return (_body(rng, number, 1000) * (size // 1000 + 1))[:size]

    return Lines(f"exact-{size}-{count}", count, make_line)


def job_arguments(count: int) -> Lines:
    return Lines(f"arguments-{count}", count, _job_argument)


def jobs(count: int) -> Lines:
    """No-op jobs as they travel on a queue."""

    def make_line(rng: random.Random, number: int) -> str:
        job = {
            "retry": True,
            "queue": "q",
            "klass": "Noop",
            "args": [_job_argument(rng, number)],
            "id": rng.randbytes(8).hex(),
        }
        return json.dumps(job, separators=(",", ":"))

    return Lines(f"jobs-{count}", count, make_line)


@cache
def _write(lines: Lines, directory: Path) -> Path:
    path = directory / f"{lines.name}.txt"
    rng = random.Random(lines.name)
    with path.open("w") as file:
        file.writelines(lines.make_line(rng, number) + "\n" for number in range(lines.count))
    return path


def _job_argument(rng: random.Random, number: int) -> str:
    return _body(rng, number, JOB_ARGUMENT_BYTES)


def _body(rng: random.Random, number: int, size: int) -> str:
    return _log_line(rng, number, size) if number % 2 else _json_line(rng, number, size)


def _json_line(rng: random.Random, number: int, size: int) -> str:
    line = f'{{"id":{number},"type":"{rng.choice(WORDS)}.created"'
    while len(line) < size - 50:
        value = f'"{rng.randbytes(6).hex()}"' if rng.random() < 0.7 else rng.randrange(10**6)
        line += f',"{rng.choice(WORDS)}_{len(line)}":{value}'
    return f'{line},"note":"'.ljust(size - 2, "x") + '"}'


def _log_line(rng: random.Random, number: int, size: int) -> str:
    line = (
        f"10.0.{rng.randrange(256)}.{rng.randrange(256)} - - [12/Mar/2025:08:15:{number % 60:02}"
        f' +0000] "GET /{rng.choice(WORDS)}/{number} HTTP/1.1" 200 {rng.randrange(10**5)}'
    )
    while len(line) < size:
        line += f" {rng.choice(WORDS)}={rng.randbytes(6).hex()}"
    return line[:size]
