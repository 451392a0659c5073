"""Runs sqs-counter, the stand-in for SQS, and reads its counts."""

import http.client
import json
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from bench.driver.certificates import certificates
from bench.driver.process import Environment, Process
from bench.driver.scenario import expect
from bench.driver.workspace import Workspace


@dataclass(frozen=True)
class Network:
    tls: bool
    delay_ms: int

    @property
    def tags(self) -> tuple[str, str]:
        return ("tls" if self.tls else "plain", f"{self.delay_ms}ms")


@dataclass(frozen=True)
class Stats:
    billed_requests: int
    rejected_requests: int
    failed_entries: int
    sent: int
    sent_unknown: int
    received: int
    deleted: int
    deleted_again: int
    first_message_time: float  # Unix seconds; 0 before any message.
    last_message_time: float
    cpu_seconds: float

    def check(self, *, sent: int = 0, consumed: int = 0) -> None:
        expect("messages sent", self.sent, sent)
        expect("messages received", self.received, consumed)
        expect("messages deleted", self.deleted, consumed)
        expect("altered bodies", self.sent_unknown, 0)
        expect("repeated deletes", self.deleted_again, 0)
        expect("rejected requests", self.rejected_requests, 0)
        expect("failed batch entries", self.failed_entries, 0)


@dataclass(frozen=True)
class Endpoint:
    url: str
    ca: Path | None

    @property
    def queue_url(self) -> str:
        return f"{self.url}/000000000000/q"

    @property
    def environment(self) -> Environment:
        return {"AWS_ENDPOINT_URL": self.url} | ({"AWS_CA_BUNDLE": str(self.ca)} if self.ca else {})

    def stats(self) -> Stats:
        with closing(self._connect()) as connection:
            connection.request("GET", "/stats")
            counts = json.load(connection.getresponse())
        return Stats(*(counts[field.name] or 0 for field in fields(Stats)))

    def _connect(self) -> http.client.HTTPConnection:
        # Not urllib, which would follow the user's proxy settings.
        address = self.url.partition("://")[2]
        if self.ca is None:
            return http.client.HTTPConnection(address, timeout=30)
        context = ssl.create_default_context(cafile=self.ca)
        return http.client.HTTPSConnection(address, timeout=30, context=context)


@contextmanager
def sqs_endpoint(
    workspace: Workspace, network: Network, bodies: Path, waiting: int = 0
) -> Iterator[Endpoint]:
    """A fresh endpoint that has `waiting` messages to hand out."""
    command: list[str | Path | int] = [workspace.sqs_counter, "--bodies", bodies]
    command += ["--messages", waiting, "--delay-ms", network.delay_ms]
    ca = None
    if network.tls:
        files = certificates(workspace.scratch)
        command += ["--cert", files.chain, "--key", files.key]
        ca = files.ca
    with Process(command, stdout=subprocess.PIPE) as server:
        yield Endpoint(server.read_line().removeprefix("listening on "), ca)
