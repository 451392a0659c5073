"""Runs programs sealed off: loopback only, dummy credentials and a private data folder."""

import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("WEIR_TEST_BUILD", ROOT / "build" / "release"))
NOBODY = "http://127.0.0.1:9"


def wait_until(condition, timeout=20, what="the condition"):
    """Gives the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


def sealed_environment(home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": NOBODY,
        "AWS_ENDPOINT_URL": NOBODY,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "WEIR_DATA_DIR": str(home / "data"),
    }


class Background(subprocess.Popen):
    """A running program whose stderr goes to a file."""

    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text, timeout=20):
        wait_until(lambda: text in self.log, timeout, f"{text!r} in {self.log_path}")


class Weir:
    """`env` is shared by every run; a run's own `env` overrides it, and None unsets a variable."""

    def __init__(self, folder):
        self.folder = folder
        self.env = sealed_environment(folder)
        self._started = []

    def _options(self, arguments, env, program):
        merged = {**self.env, **(env or {})}
        return {
            "args": [str(program or BUILD / "weir"), *map(str, arguments)],
            "env": {name: str(value) for name, value in merged.items() if value is not None},
            "cwd": self.folder,
        }

    def run(self, *arguments, input=b"", status=0, env=None, program=None, timeout=60, **options):
        """Checks the exit status unless `status` is None. stdout is bytes and stderr is text."""
        result = subprocess.run(
            **self._options(arguments, env, program),
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            timeout=timeout,
            **options,
        )
        result.stderr = result.stderr.decode(errors="replace")
        assert status is None or result.returncode == status, result.stderr
        return result

    def start(self, *arguments, env=None, program=None, **options):
        """Killed at the end of the test if it is still running."""
        log_path = self.folder / f"process-{len(self._started)}.log"
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
        with log_path.open("wb") as log:
            process = Background(**self._options(arguments, env, program), stderr=log, **options)
        process.log_path = log_path
        self._started.append(process)
        return process

    def records(self, queue, *flags):
        """What `weir receive --json` prints."""
        output = self.run("receive", queue, "--json", *flags).stdout
        return [json.loads(line) for line in output.splitlines()]

    def depth(self, queue):
        """Visible, in flight and delayed."""
        stats = json.loads(self.run("queue", "stats", queue, "--json").stdout)
        return stats["visible"], stats["in_flight"], stats["delayed"]

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
