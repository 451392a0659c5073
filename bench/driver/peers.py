"""Installs each peer under build/bench/ on first use, and gives the command that runs it."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from bench.driver.process import Command
from bench.driver.scenario import UnavailableError
from bench.driver.workspace import OUTPUT, ROOT

SOURCES = ROOT / "bench" / "peers"
INSTALLED = OUTPUT / "peers"
LOG = OUTPUT / "install.log"

AWS_SDK_CPP = "aws-sdk-cpp=1.11.833"
# A larger young generation: both Node peers spend much of their time collecting garbage.
NODE = ("node", "--max-semi-space-size=64")


def command_of(peer: str) -> Command:
    outcome = _install(peer)
    if isinstance(outcome, UnavailableError):
        raise outcome
    return outcome


@cache
def _install(peer: str) -> Command | UnavailableError:
    # The error is returned so that it is cached too: a failed download is not tried again.
    try:
        return _INSTALLERS[peer]()
    except UnavailableError as error:
        return error


def _aws_cpp() -> Command:
    target = INSTALLED / "aws-cpp"
    prefix = target / "env"

    def build() -> None:
        create = ["micromamba", "create", "--yes", "--root-prefix", str(OUTPUT / "mamba")]
        channel = ["--override-channels", "--channel", "conda-forge"]
        _run([*create, "--prefix", prefix, *channel, AWS_SDK_CPP])
        compiler = ["g++", "-std=c++20", "-O2", "-pthread", f"-isystem{prefix}/include"]
        libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        libraries += ["-laws-cpp-sdk-sqs", "-laws-cpp-sdk-core", "-laws-crt-cpp"]
        _run([*compiler, SOURCES / "aws-cpp/sqs_peer.cpp", "-o", target / "sqs-peer", *libraries])

    _build_if_changed("aws-cpp", build)
    return [target / "sqs-peer"]


def _aws_go() -> Command:
    program = INSTALLED / "go" / "sqs-peer"
    caches = {"GOPATH": str(OUTPUT / "go"), "GOCACHE": str(OUTPUT / "go" / "cache")}
    # Without -modcacherw, Go leaves read-only folders that `rm -r build` cannot remove.
    command = ["go", "build", "-modcacherw", "-buildvcs=false", "-o", str(program)]
    _build_if_changed("go", lambda: _run(command, SOURCES / "go", caches))
    return [program]


def _node(script: str) -> Command:
    target = INSTALLED / "node"

    def build() -> None:
        shutil.copytree(SOURCES / "node", target, dirs_exist_ok=True)
        options = ["--omit=dev", "--ignore-scripts", "--engine-strict", "--no-audit", "--no-fund"]
        _run(["npm", "ci", *options, "--cache", OUTPUT / "npm"], target)

    _build_if_changed("node", build)
    return [*NODE, target / script]


def _bullmq() -> Command:
    _run(["redis-server", "--version"])
    return _node("bullmq.js")


def _sidekiq() -> Command:
    _run(["redis-server", "--version"])
    _run(["ruby", "-e", "gem 'sidekiq', '~> 6.4'; gem 'hiredis'"])
    return ["ruby", SOURCES / "sidekiq" / "peer.rb"]


def _build_if_changed(folder: str, build: Callable[[], None]) -> None:
    sources = [Path(__file__), *sorted(filter(Path.is_file, (SOURCES / folder).iterdir()))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    stamp = INSTALLED / folder / "sources.sha256"
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"installing bench/peers/{folder}", file=sys.stderr)
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    build()
    stamp.write_text(digest)


def _run(command: Command, directory: Path = OUTPUT, extra: dict[str, str] | None = None) -> None:
    # Installers keep the user's environment, which may name their proxy or mirror.
    arguments = [str(argument) for argument in command]
    if shutil.which(arguments[0]) is None:
        raise UnavailableError(f"{arguments[0]} is not installed")
    with LOG.open("ab") as log:
        environment = os.environ | (extra or {})
        finished = subprocess.run(
            arguments, cwd=directory, env=environment, stdout=log, stderr=log, check=False
        )
    if finished.returncode != 0:
        raise UnavailableError(f"{arguments[0]} failed; see {LOG.relative_to(ROOT)}")


_INSTALLERS: dict[str, Callable[[], Command]] = {
    "aws-cpp": _aws_cpp,
    "aws-go": _aws_go,
    "node-sqs": lambda: _node("sqs.js"),
    "sidekiq": _sidekiq,
    "bullmq": _bullmq,
}
PEER_NAMES = tuple(_INSTALLERS)
