"""Runs a private Redis for the job queues that need one."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.driver.process import Environment, Process, output_of


@dataclass(frozen=True)
class Redis:
    port: int

    @property
    def environment(self) -> Environment:
        return {"REDIS_PORT": str(self.port)}

    def count(self, *command: str) -> int:
        return int(self._call(*command))

    def cpu_seconds(self) -> float:
        info = dict(line.split(":") for line in self._call("INFO", "cpu").split() if ":" in line)
        return float(info["used_cpu_user"]) + float(info["used_cpu_sys"])

    def _call(self, *command: str) -> str:
        return output_of(["redis-cli", "-h", "127.0.0.1", "-p", self.port, *command])


@contextmanager
def redis_server() -> Iterator[Redis]:
    """Without persistence: the fastest setting, though a crash would lose every job."""
    port = _free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with Process(command, stdout=subprocess.PIPE) as server:
        while "Ready to accept connections" not in server.read_line():
            pass
        yield Redis(port)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
