"""Starts programs in a sealed environment and measures what they use."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from bench.driver.scenario import RunError

Command = Sequence[str | Path | int]
Environment = Mapping[str, str]

TIMEOUT_SECONDS = 600

# Programs inherit nothing else, so the user's credentials, proxies and settings stay out of it.
SEALED_ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "LANG": "C.UTF-8",
    # Go and conda's OpenSSL ignore the machine's TLS preferences, so all get their defaults.
    "OPENSSL_CONF": os.devnull,
    "AWS_ACCESS_KEY_ID": "benchmark",
    "AWS_SECRET_ACCESS_KEY": "benchmark",
    "AWS_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:0",  # Leads nowhere until a run names its endpoint.
}


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float  # User and system, children included.
    wall_seconds: float
    peak_rss_mib: float


class Process:
    """A program in its own process group. Leaving the `with` block kills what is left of it."""

    def __init__(
        self,
        command: Command,
        environment: Environment | None = None,
        *,
        stdin: int = subprocess.DEVNULL,
        stdout: int | IO[bytes] = subprocess.DEVNULL,
    ) -> None:
        self._name = Path(str(command[0])).name
        self._cleanup = ExitStack()
        # An empty home and working directory hold no settings file to pick up.
        self._home = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        # A child starts with its parent's peak RSS, so tiny GNU time has to be the parent.
        timed = ["time", "--quiet", "--format=%M", "--output=rss", *map(str, command)]
        self._started = time.monotonic()
        with (self._home / "stderr").open("wb") as stderr:
            self._child = subprocess.Popen(
                timed,
                env={**SEALED_ENVIRONMENT, "HOME": str(self._home), **(environment or {})},
                cwd=self._home,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self._cleanup.enter_context(self._child)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child.returncode is None:
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
        self._cleanup.close()

    def write(self, data: bytes) -> None:
        assert self._child.stdin is not None
        os.write(self._child.stdin.fileno(), data)

    def read_line(self) -> str:
        assert self._child.stdout is not None
        line = self._child.stdout.readline()
        if not line:
            raise self.failure("printed nothing")
        return line.decode().rstrip("\n")

    def wait(self) -> Usage:
        """Ends the program's input and waits for it to exit with status 0."""
        if self._child.stdin is not None:
            self._child.stdin.close()
        if not _exits_within(self._child.pid, TIMEOUT_SECONDS):
            raise self.failure(f"was still running after {TIMEOUT_SECONDS} s")
        _, status, usage = os.wait4(self._child.pid, 0)
        wall_seconds = time.monotonic() - self._started
        self._child.returncode = os.waitstatus_to_exitcode(status)
        if self._child.returncode != 0:
            raise self.failure(f"exited with status {self._child.returncode}")
        peak_rss_kib = int((self._home / "rss").read_text())
        return Usage(usage.ru_utime + usage.ru_stime, wall_seconds, peak_rss_kib / 1024)

    def failure(self, what: str) -> RunError:
        last_words = " ".join((self._home / "stderr").read_text(errors="replace")[-300:].split())
        return RunError(f"{self._name} {what}: {last_words or 'nothing on stderr'}")


def measure(command: Command, environment: Environment | None = None) -> Usage:
    """Runs a command to its end, discarding its output."""
    with Process(command, environment) as process:
        return process.wait()


def output_of(command: Command, environment: Environment | None = None) -> str:
    with tempfile.TemporaryFile() as output:
        with Process(command, environment, stdout=output) as process:
            process.wait()
        output.seek(0)
        return output.read().decode()


def _exits_within(pid: int, seconds: float) -> bool:
    # Polling would blur the wall time.
    handle = os.pidfd_open(pid)
    try:
        return bool(select.select([handle], [], [], seconds)[0])
    finally:
        os.close(handle)
