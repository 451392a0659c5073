"""No-op jobs: the job library against Sidekiq and BullMQ, and on SQS against bare SDK loops."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from bench.driver import inputs, local_queue, sqs_load
from bench.driver.endpoint import Network
from bench.driver.figures import per_message
from bench.driver.peers import command_of
from bench.driver.process import Command, Environment, measure, output_of
from bench.driver.redis import redis_server
from bench.driver.scenario import Contender, Figures, Metric, Scenario, Target, expect
from bench.driver.workspace import Workspace

BULK_COUNT = 100_000
SINGLE_COUNT = 10_000
LATENCY_COUNT = 500
SQS_COUNT = 200_000
SQS_JOBS = inputs.jobs(count=10_000)

# Jobs in progress at once in the bulk scenario. Check them with --pilot.
PEER_CONCURRENCY = {"sidekiq": 10, "bullmq": 100}

# The Redis lists that hold a peer's unfinished jobs.
PEER_LISTS = {"sidekiq": ["queue:default"], "bullmq": ["bull:q:wait", "bull:q:active"]}


@dataclass(frozen=True)
class JobQueue:
    """An empty queue and the program that drives it. All such programs have the same modes."""

    command: Callable[[str], Command]  # Gives the command for a mode, less its operands.
    environment: Environment
    check_depth: Callable[[int], None]
    server_cpu_seconds: Callable[[], float] = lambda: 0.0


OpenQueue = Callable[[], AbstractContextManager[JobQueue]]


def scenarios(workspace: Workspace) -> Iterator[Scenario]:
    yield _bulk(workspace)
    yield _one_at_a_time(workspace)
    yield _latency(workspace)
    for tls in (True, False):
        yield _on_sqs(workspace, Network(tls, delay_ms=20))


def _bulk(workspace: Workspace) -> Scenario:
    count = workspace.scaled(BULK_COUNT)
    run = partial(_enqueue_then_work, workspace, "enqueue", count)
    return Scenario(
        tags=("jobs", "local", "bulk"),
        description=(
            f"Enqueue {count:,} jobs in bulk, then work them off. weir syncs to disk and Redis does"
            " not. Redis counts toward CPU but not memory."
        ),
        weir=Contender("weir", partial(run, partial(_weir_queue, workspace))),
        peers=[
            Contender(f"{peer}, {concurrency} at once", partial(run, queue, concurrency))
            for peer, queue in _peer_queues(workspace)
            for concurrency in workspace.concurrencies(PEER_CONCURRENCY[peer])
        ],
        targets=[Target(Metric.CPU, 1 / 5, relative=True), Target(Metric.RATE, 5, relative=True)],
    )


def _one_at_a_time(workspace: Workspace) -> Scenario:
    count = workspace.scaled(SINGLE_COUNT)
    run = partial(_enqueue_then_work, workspace, "enqueue-each", count, concurrency=1)
    return Scenario(
        tags=("jobs", "local", "single"),
        description=f"Enqueue {count:,} jobs with a call each, then work them off one at a time.",
        weir=Contender("weir", partial(run, partial(_weir_queue, workspace))),
        peers=[Contender(peer, partial(run, queue)) for peer, queue in _peer_queues(workspace)],
    )


def _latency(workspace: Workspace) -> Scenario:
    count = workspace.scaled(LATENCY_COUNT)

    def run(open_queue: OpenQueue) -> Figures:
        with open_queue() as queue:
            waits = json.loads(output_of([*queue.command("latency"), count], queue.environment))
            queue.check_depth(0)
        return {Metric.P50: waits["p50_us"] / 1e3, Metric.P99: waits["p99_us"] / 1e3}

    return Scenario(
        tags=("jobs", "local", "latency"),
        description=f"From enqueue to start, for {count:,} jobs a few milliseconds apart.",
        weir=Contender("weir", partial(run, partial(_weir_queue, workspace))),
        peers=[Contender(peer, partial(run, queue)) for peer, queue in _peer_queues(workspace)],
    )


def _on_sqs(workspace: Workspace, network: Network) -> Scenario:
    count = workspace.scaled(SQS_COUNT)
    load = sqs_load.SqsLoad(workspace, network, "consume", SQS_JOBS, count)
    return Scenario(
        tags=("jobs", "sqs", *network.tags),
        description=f"weir runs {count:,} jobs; the peers only receive and delete them.",
        weir=load.weir(lambda: [workspace.weir_jobs, "work", sqs_load.ADDRESS, count]),
        peers=load.peers("small"),
        targets=[Target(Metric.CPU, 1 / 3, relative=True)],
    )


def _enqueue_then_work(
    workspace: Workspace,
    enqueue_mode: str,
    count: int,
    open_queue: OpenQueue,
    concurrency: int | None = None,
) -> Figures:
    arguments = inputs.job_arguments(count).path(workspace.scratch)
    work_operands = [count] if concurrency is None else [count, concurrency]
    with open_queue() as queue:
        idle_seconds = queue.server_cpu_seconds()
        enqueuing = measure([*queue.command(enqueue_mode), arguments], queue.environment)
        queue.check_depth(count)
        working = measure([*queue.command("work"), *work_operands], queue.environment)
        queue.check_depth(0)
        server_seconds = queue.server_cpu_seconds() - idle_seconds
    return per_message(count, enqueuing, working, server_cpu_seconds=server_seconds)


@contextmanager
def _weir_queue(workspace: Workspace) -> Iterator[JobQueue]:
    with local_queue.empty_queue(workspace) as queue:
        yield JobQueue(
            command=lambda mode: [workspace.weir_jobs, mode, local_queue.ADDRESS],
            environment=queue.environment,
            check_depth=queue.check_depth,
        )


def _peer_queues(workspace: Workspace) -> list[tuple[str, OpenQueue]]:
    return [(peer, partial(_peer_queue, peer)) for peer in PEER_LISTS if peer in workspace.peers]


@contextmanager
def _peer_queue(peer: str) -> Iterator[JobQueue]:
    program = command_of(peer)
    with redis_server() as redis:

        def check_depth(expected: int) -> None:
            unfinished = sum(redis.count("LLEN", key) for key in PEER_LISTS[peer])
            expect("unfinished jobs", unfinished, expected)

        yield JobQueue(
            command=lambda mode: [*program, mode],
            environment=redis.environment,
            check_depth=check_depth,
            server_cpu_seconds=redis.cpu_seconds,
        )
