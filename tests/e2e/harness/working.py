"""For tests of workers: commands to run, the journal that jobs keep, and the status pages."""

import json
import re
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from harness.program import wait_until

PRELUDE = """
IFS= read -r body
note() { echo "$1 $WEIR_ATTEMPT $EPOCHREALTIME $PPID $body" >> journal; }
gate() { while [ ! -e "$1" ] && kill -0 $PPID; do sleep 0.05; done; }
note start
"""


def handler(script=":"):
    """`-- COMMAND` for a job that notes `start`, runs `script`, and notes `done` if that succeeds.

    The script has `$body`, `note EVENT`, and `gate FILE` to wait until the test makes that file.
    """
    return "--", "bash", "-c", f"{PRELUDE}{{ {script}\n}} && note done"


@dataclass
class Entry:
    event: str
    attempt: int
    time: float
    worker: int
    tag: str


class Journal:
    """What the jobs of one test have noted, in order."""

    def __init__(self, weir):
        self.path = weir.folder / "journal"

    def entries(self, event=None, tag=None):
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        fields = (line.split(" ", 4) for line in lines)
        entries = (Entry(e, int(n), float(at), int(pid), t) for e, n, at, pid, t in fields)
        return [e for e in entries if event in (None, e.event) and tag in (None, e.tag)]

    def tags(self, event):
        return [entry.tag for entry in self.entries(event)]

    def attempts(self, tag=None):
        return [entry.attempt for entry in self.entries("start", tag)]

    def gaps(self, tag=None):
        """Seconds from each start to the next."""
        times = [entry.time for entry in self.entries("start", tag)]
        return [times[i] - times[i - 1] for i in range(1, len(times))]

    def wait_for(self, event, count=1, tag=None, timeout=40):
        wait_until(lambda: len(self.entries(event, tag)) >= count, timeout, f"{count} x {event}")
        return self.entries(event, tag)


def numbered(prefix, count):
    return [f"{prefix}{number:03}" for number in range(count)]


def send(weir, queue, bodies, *flags):
    weir.run("send", queue, *flags, input="\n".join(bodies))


def create(weir, queue, bodies=()):
    """Creates the queue with its dead-letter queue, and gives its address back."""
    weir.run("queue", "create", queue)
    if bodies:
        send(weir, queue, bodies)
    return queue


def dead_letter(queue):
    stem = queue.removesuffix(".fifo")
    return f"{stem}-dead{queue[len(stem) :]}"


def parked(weir, queue):
    """The records in the queue's usual dead-letter queue."""
    return weir.records(dead_letter(queue))


def reason(record):
    return json.loads(record["attributes"]["weir-reason"]["value"])


def redrive(target, receives):
    arn = f"arn:aws:sqs:us-east-1:000000000000:{target}"
    return json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": receives})


def entries_of(stub, action):
    return [entry for call in stub.calls(action) for entry in call.json["Entries"]]


def is_running(pid):
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return False
    return state not in "ZX"


def fetch(worker, path):
    """The status and text of a page of a worker that has `--listen 127.0.0.1:0`."""
    url = wait_until(lambda: re.search(r"healthz on (http://127\.0\.0\.1:\d+)\n", worker.log))[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(url + path, timeout=20)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def metric(worker, name, **labels):
    """The sum of the series that have these labels."""
    series = re.findall(rf"^{name}{{(.*)}} (\S+)$", fetch(worker, "/metrics")[1], re.MULTILINE)
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    return sum(float(value) for text, value in series if all(label in text for label in wanted))
